"""Made the files and results of release 0d99707, in `tests/data/release-0.1.0`.

The stored files never change, so this script only shows how they came about. The results in
`values.npz` may be recorded again, but only for a change that CHANGELOG.md lists. The snippets in
`manual/` were stored later, by `record_b4eb18c.py`.

It ran in a checkout of 0d99707, with this folder copied into `tests/`:

    ./run python -m tests.release.record

With names, it records only those results again, with the current package:

    ./run python -m tests.release.record Cavity/developed own-flow.h5 repeated
"""

import contextlib
import dataclasses
import itertools
import pkgutil
import shutil
import sys
import tempfile

import gymnasium as gym
import h5py
import numpy as np

import hydroenv

from . import cases, own_flows
from .driving import DATA, RELEASE, command, fixed_actions, make, make_vec, play


def write_mesh():
    """Squares of side 0.25, each cut in two, around a block of four."""

    def node(i, j):
        return 1 + 9 * i + j

    def along(corners):
        return list(itertools.pairwise(node(*corner) for corner in corners))

    floor = along((i, 0) for i in range(17))
    ring = [(4, 3), (5, 3), (6, 3), (6, 4), (6, 5), (5, 5), (4, 5), (4, 4), (4, 3)]
    groups = {
        "inlet": along((0, j) for j in range(9)),
        "outlet": along((16, j) for j in range(9)),
        "top": along((i, 8) for i in range(17)),
        "floor": floor[:8] + floor[12:],
        "jet": floor[8:12],
        "block": along(ring),
        "fluid": [
            (node(i, j), *others)
            for i, j in np.ndindex(16, 8)
            for others in [
                (node(i + 1, j), node(i + 1, j + 1)),
                (node(i + 1, j + 1), node(i, j + 1)),
            ]
            if not (i in (4, 5) and j in (3, 4))
        ],
    }
    names, elements = [], []
    for tag, (name, cells) in enumerate(groups.items(), start=1):
        names.append(f'{len(cells[0]) - 1} {tag} "{name}"')
        elements += [f"{len(cell) - 1} 2 {tag} {tag} {' '.join(map(str, cell))}" for cell in cells]
    sections = {
        "PhysicalNames": names,
        "Nodes": [f"{node(i, j)} {i / 4} {j / 4} 0" for i, j in np.ndindex(17, 9)],
        "Elements": [f"{number} {line}" for number, line in enumerate(elements, start=1)],
    }
    text = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n"
    for title, lines in sections.items():
        text += "\n".join([f"${title}", str(len(lines)), *lines, f"$End{title}\n"])
    own_flows.MESH.write_text(text)


def write_checkpoints():
    for file in ["noisy-batch.h5", "rotary.h5", "cavity.h5", "pinball.h5", "own-flow.h5"]:
        name, num_envs = cases.CHECKPOINTS[RELEASE / file]
        precision = "double" if name == own_flows.BLOCK else "single"
        envs = make_vec(name, num_envs, precision=precision)
        play(envs, fixed_actions(envs, 3, size=0.2 if name == "Pinball" else 0.9), seed=7)
        envs.save(RELEASE / file)


def write_violent_checkpoint():
    """Environment 0 has the wind of a shorter spin-up, and 1 is still wary of a rollback, on a
    finer step than it needs."""
    name, path = "ChannelCylinderJets", RELEASE / "two-winds-after-a-rollback.h5"
    flow = pkgutil.resolve_name(gym.spec(f"hydroenv/{name}-v0").kwargs["flow"])()
    hydroenv.register("release/Hasty-v0", dataclasses.replace(flow, settling_time=2))
    hasty, envs = make("release/Hasty-v0"), make_vec(name, 2, precision="single")
    hasty.reset(seed=0)
    for seed in range(20):
        envs.reset(seed=seed, options={"perturbation": 1.0})
        first = {"reset_mask": np.array([True, False]), "start": hasty.unwrapped.get_state()}
        envs.reset(options=first)
        for action in fixed_actions(envs, 8, size=0.02):
            envs.step(action)
            envs.save(path)
            with h5py.File(path) as file:
                if file["calm"][1] < 0 and file["rate"][1] * file["dt"][1] < 0.2:
                    return
    raise RuntimeError("No step was rolled back.")


def write_run():
    """A record with copies of all three kinds of input."""
    line = "train Block --steps 16 --num-envs 2 --rollout-steps 8 --minibatch 8"
    command(line)
    one = make(own_flows.BLOCK)
    play(one, fixed_actions(one, 2))
    one.unwrapped.save("start.h5")
    line = "run Block --time 0.5 --policy runs/Block-1 --start start.h5 --record --mesh"
    command(line, own_flows.MESH)
    shutil.copytree("runs/Block-2", RELEASE / "run-with-inputs")


def trajectories():
    """Each run, and the time-step error of each of its rows."""
    for case, (name, keywords, starts) in cases.TRAJECTORIES.items():
        env = make(name, **keywords)
        for start in starts:
            run = cases.trajectory(env, start)
            half = env.unwrapped.action_interval / run["substeps"].max() / 2
            finer = cases.trajectory(make(name, **keywords, max_dt=half), start)
            del run["cfl"], run["substeps"], run["solver_failed"]
            yield f"{case}/{start}/values", run
            errors = {key: step_error(run[key], finer[key]) for key in run}
            # The release reads a start after a trial step, so that row is of first order only.
            finest = play(make(name, **keywords, max_dt=half / 8), [], **cases.STARTS[start])
            for key, error in errors.items():
                error[0] = max(error[0], *step_error(run[key][:1], finest[key]))
            yield f"{case}/{start}/errors", errors
        yield f"{case}/baseline", env.unwrapped.baseline


def step_error(values, at_half_the_step):
    """Richardson's estimate for a scheme of second order. As an error may pass through zero, a
    row has the greatest of its entries', in itself, the step before it and all the later ones."""
    errors = 4 / 3 * abs(values - at_half_the_step).reshape(len(values), -1).max(axis=1)
    return np.array([errors[row - (row > 1) :].max() for row in range(len(errors))])


def continuations():
    for path in cases.CHECKPOINTS:
        yield path.name, cases.going_on(cases.from_checkpoint(path))
    yield "resumed", cases.resumed_training()


def record_again(names):
    own_flows.register()
    with np.load(RELEASE / "values.npz") as archive:
        values = dict(archive)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        groups = dict([*trajectories(), *continuations(), ("repeated", cases.repeated_run())])
    for prefix, group in groups.items():
        if prefix.startswith(tuple(names)):
            values |= {f"{prefix}/{key}": value for key, value in group.items()}
    np.savez_compressed(RELEASE / "values.npz", **values)


def main():
    RELEASE.mkdir()
    write_mesh()
    own_flows.register()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_checkpoints()
        write_violent_checkpoint()
        write_run()
        groups = dict([*trajectories(), *continuations()])
    values = {f"{prefix}/{key}": v for prefix, group in groups.items() for key, v in group.items()}
    np.savez_compressed(RELEASE / "values.npz", **values)
    print(*sorted(path.relative_to(DATA) for path in RELEASE.rglob("*")), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        record_again(sys.argv[1:])
    else:
        main()
