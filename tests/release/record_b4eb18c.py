"""Made `tests/data/release-b4eb18c`, and stored the snippets of both releases' manuals.

The stored files never change, so this command only shows how they came about. It ran in a git
checkout of b4eb18c, with this folder copied into `tests/`, and it refuses to run again:

    ./run python -m tests.release.record_b4eb18c files

The results in `results/` may be recorded again, but only for a change that CHANGELOG.md lists. Name
those that the change moves, or none for all, and then update their lines in `SHA256SUMS`:

    ./run python -m tests.release.record_b4eb18c results checkpoint-jets training-ppo
"""

import argparse
import contextlib
import dataclasses
import json
import re
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import hydroenv

from . import manuals, own_flows
from .b4eb18c import cases, flows, recordings
from .driving import DATA, command, fixed_actions, make, play

# These are saved in single precision, which halves their files.
LARGE_CHECKPOINTS = ["jets", "convection", "airfoil"]

# Four updates of four steps. The stop comes after two, in the middle of an episode.
TRAINING_FLAGS = "--steps 32 --num-envs 2 --rollout-steps 4 --precision double --no-spin-up"
STEPS_BEFORE_THE_STOP = 8
TRAININGS = {
    "ppo": (own_flows.BLOCK, own_flows.block, "--minibatch 4 --seed 1"),
    "sac": (flows.SWAYING, flows.swaying_block, "--minibatch 8 --epochs 2 --seed 2"),
    "gradient": (flows.HEATED, flows.heated_channel, "--episode-steps 12 --seed 3"),
}


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=DATA.parent.parent)


def write_snippets():
    """Store each Python block of a manual, named after its page and its place on that page."""
    for release, folder in manuals.MANUALS.items():
        folder.mkdir()
        paths = git("ls-tree", "-r", "--name-only", release, "README.md", "docs").decode()
        for page in paths.splitlines():
            if not page.endswith(".md"):
                continue
            text = git("show", f"{release}:{page}")
            blocks = re.findall(rb"```python\n(.*?)```", text, re.DOTALL)
            for number, code in enumerate(blocks, start=1):
                (folder / f"{Path(page).stem}-{number}.txt").write_bytes(code)


def write_checkpoints():
    for name in [*LARGE_CHECKPOINTS, "spring", "span"]:
        checkpoint = cases.CHECKPOINTS[name]
        env = checkpoint.make(precision="single" if name in LARGE_CHECKPOINTS else "double")
        options = {}
        if name == "spring":
            options["reynolds"] = [15, 10]
        if name == "span":
            options["perturbation"] = 0.2  # Without it, the flow would barely vary along z.
        play(env, fixed_actions(env, 3), seed=7, **options)
        env.unwrapped.save(checkpoint.path)


def write_checkpoint_after_a_rollback():
    """Save a batch in which both guards have counted some steps towards a longer time step.

    Environment 0 is calming down from a perturbation. In environment 1 a burst of heat forced a
    rollback, so its guard waits much longer.
    """
    checkpoint = cases.CHECKPOINTS["rollback"]
    envs = checkpoint.make(max_episode_steps=-1)
    envs.reset(seed=0)
    envs.step([[0, 0, 0, 0], [1, -1, 1, -1]])
    for _ in range(6):
        envs.step(np.zeros((2, 4)))
    envs.reset(options={"reset_mask": np.array([True, False]), "perturbation": 1.0})
    for action in fixed_actions(envs, 20, size=0.1):
        envs.step(action)
        envs.save(checkpoint.path)
        stored = cases.read_datasets(checkpoint.path)
        if stored["wary"].tolist() == [False, True] and stored["slack"].all():
            return
    raise RuntimeError("The guards never reached that state.")


def write_stopped_training(method):
    """Train, and press Ctrl-C at the first step after the second update has been saved."""
    env_id, make_flow, flags = TRAININGS[method]
    folder = Path(method, f"{gym.spec(env_id).name}-1")
    flow = make_flow()

    def interrupt_when_due(time, rng):
        if (folder / "training.h5").exists():
            history = cases.read_datasets(folder / "training.h5")["training/history"]
            if len(history) >= STEPS_BEFORE_THE_STOP:
                raise KeyboardInterrupt
        return 0.0

    # A disturbance's signal is the hook that each step calls. This one adds nothing to the flow.
    hook = hydroenv.Disturbance(boundary=None, profile=own_flows.blob, signal=interrupt_when_due)
    plain_spec = gym.registry.pop(env_id)
    hydroenv.register(env_id, dataclasses.replace(flow, disturbances=[*flow.disturbances, hook]))
    line = f"train {env_id} --method {method} {TRAINING_FLAGS} {flags} --output {method}"
    command(line, status=130)
    gym.registry[env_id] = plain_spec

    # TensorBoard's log is in TensorBoard's format, and is named after the machine.
    shutil.copytree(folder, cases.TRAININGS[method], ignore=shutil.ignore_patterns("events.*"))


def write_run():
    """Store a run with a policy, a start, probes, a cost, and a keyword of the flow's own."""
    env = make(flows.HEATED, spin_up=False, top_temperature=0.1)
    play(env, fixed_actions(env, 2), perturbation=0.2)
    env.unwrapped.save("start.h5")
    shutil.copy(cases.POLICIES["gradient"], "policy.npz")
    Path("probes.csv").write_text("x,y\n0.5,0.4\n1.5,0.4\n2.5,0.4\n3.5,0.4\n")
    command(
        "run Heated --top-temperature 0.1 --time 2 --seed 4 --record",
        *["--policy", "policy.npz", "--start", "start.h5", "--probes", "probes.csv"],
        *["--cost", "nusselt=1", "control=0.5", "--quantities", "energy"],
    )
    shutil.copytree("runs/Heated-1", cases.RUN, ignore=shutil.ignore_patterns("recording.h5"))


def write_files():
    cases.FILES.mkdir()
    write_snippets()
    with in_an_empty_folder():
        write_checkpoints()
        write_checkpoint_after_a_rollback()
        recordings.record_batch(cases.FILES / "recording-batch.h5")
        recordings.record_span(cases.FILES / "recording-span.h5")
        for method in TRAININGS:
            write_stopped_training(method)
        write_run()


def save_result(name, arrays):
    np.savez_compressed(cases.RESULTS / f"{name}.npz", **arrays)


def record_snippets():
    outcomes = {}
    for name, path in manuals.distinct_snippets().items():
        with in_an_empty_folder():
            outcomes[name] = manuals.run_snippet(path)
    lines = [f"  {json.dumps(name)}: {json.dumps(outcome)}" for name, outcome in outcomes.items()]
    manuals.OUTCOMES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_checkpoint(name):
    checkpoint = cases.CHECKPOINTS[name]
    save_result(f"checkpoint-{name}", cases.go_on(checkpoint.make(start=checkpoint.path)))


def record_recording(name):
    _, record = recordings.RECORDINGS[name]
    record("again.h5")
    save_result(f"recording-{name}", cases.recorded_values("again.h5"))


def record_policies():
    actions = {name: cases.policy_actions(path) for name, path in cases.POLICIES.items()}
    save_result("policies", actions)


def record_run():
    folder, means = cases.repeat(cases.RUN)
    save_result("run-recording", cases.recorded_values(folder / "recording.h5"))
    save_result("run-means", means)


def record_training(method):
    folder, means = cases.resume(method)
    save_result(f"training-{method}-policy", cases.read_arrays(folder / "policy.npz"))
    save_result(f"training-{method}-progress", cases.training_progress(folder))
    save_result(f"training-{method}-means", means)


def record_results(names):
    recorders = {"snippets": record_snippets, "policies": record_policies, "run": record_run}
    for name in cases.CHECKPOINTS:
        recorders[f"checkpoint-{name}"] = partial(record_checkpoint, name)
    for name in recordings.RECORDINGS:
        recorders[f"recording-{name}"] = partial(record_recording, name)
    for method in TRAININGS:
        recorders[f"training-{method}"] = partial(record_training, method)
    unknown = set(names) - set(recorders)
    if unknown:
        raise SystemExit(f"No result is named {sorted(unknown)}. Choose from {list(recorders)}.")

    cases.RESULTS.mkdir(exist_ok=True)
    for name in names or recorders:
        with in_an_empty_folder():
            recorders[name]()


@contextlib.contextmanager
def in_an_empty_folder():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["files", "results"])
    parser.add_argument("names", nargs="*", help="the results to record; by default, all")
    arguments = parser.parse_args()
    own_flows.register()
    flows.register()
    if arguments.what == "files":
        write_files()
    else:
        record_results(arguments.names)


if __name__ == "__main__":
    main()
