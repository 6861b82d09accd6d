"""This checkout's speed beside that of another commit, on one core.

./run python -m benchmarks.commit COMMIT [steps | medium | resets]

Each has a process of its own, and they take turns, so that a busy moment slows both alike.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import on_one_core
from hydroenv.runtime.machine import processor

ROOT = Path(__file__).parent.parent
# The batch, the precision, and the size of the random actions.
CASES = [(1, "double", 0), (1, "single", 0), (16, "single", 0), (16, "single", 1)]
WARM_UP, TIMED = 6, 14

# These use only what every release offers.
IMPORTS = "import sys, time, gymnasium as gym, numpy as np, hydroenv\n"
NAMES = "print(*(spec.name for spec in gym.registry.values() if spec.namespace == 'hydroenv'))"
STEPS = """
name, mesh, num_envs, precision, size = sys.argv[1:]
envs = gym.make_vec(f"hydroenv/{name}-v0", int(num_envs), precision=precision, mesh=mesh)
envs.reset(seed=0)
rng = np.random.default_rng(0)
for _ in sys.stdin:
    actions = float(size) * rng.uniform(-1, 1, envs.action_space.shape)
    start = time.perf_counter()
    envs.step(actions)
    print(time.perf_counter() - start, flush=True)
"""
RESET = """
gym.make("hydroenv/CylinderRotary-v0").reset()  # This builds the kernels.
start = time.perf_counter()
env = gym.make("hydroenv/CylinderRotary-v0", mesh=sys.argv[1], reynolds=float(sys.argv[2]))
env.reset(seed=0)
print(time.perf_counter() - start, env.unwrapped.baseline["cost"])
"""


def command(code: str, *arguments: object) -> list[str]:
    return [sys.executable, "-c", IMPORTS + code, *map(str, arguments)]


def within(checkout: Path, **variables: str) -> dict:
    """What makes a process, and any that it starts, import that checkout."""
    return {"cwd": checkout, "env": os.environ | variables | {"PYTHONPATH": str(checkout)}}


def gain(checkouts: list[Path], *arguments: object) -> float:
    """The median over some actions."""

    def step(worker: subprocess.Popen) -> float:
        print(file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        started = (
            subprocess.Popen(command(STEPS, *arguments), **within(c), **pipes) for c in checkouts
        )
        workers = list(map(stack.enter_context, started))
        seconds = np.array([list(map(step, workers)) for _ in range(WARM_UP + TIMED)])
    return np.median(np.divide(*seconds[WARM_UP:].T))


def steps(checkouts: list[Path], mesh: str = "coarse") -> None:
    names = subprocess.check_output(command(NAMES), **within(checkouts[0]), text=True).split()
    headings = [f"{n}, {precision}{', random' * size}" for n, precision, size in CASES]
    print("| Flow |", " | ".join(headings), "|\n" + "|---" * (len(CASES) + 1) + "|")
    for name in names if mesh == "coarse" else names[:1]:
        gains = (f"{gain(checkouts, name, mesh, *case):.2f}" for case in CASES)
        print(f"| `{name}`, `{mesh}` |", " | ".join(gains), "|", flush=True)


def resets(checkouts: list[Path]) -> None:
    """On an empty cache. The new mesh is `medium`, a ten-thousandth larger."""
    import meshio

    print("| First reset | Seconds | Times as fast | Change of the baseline |\n" + "|---" * 4 + "|")
    with TemporaryDirectory() as folder:
        mesh = meshio.read(ROOT / "hydroenv/flows/meshes/cylinder-medium.msh", "gmsh")
        mesh.points *= 1.0001
        mesh.write(path := Path(folder, "new.msh"), "gmsh22", binary=False)
        # A cache each, or the second checkout would read what the first has prepared.
        cold = [within(c, HYDROENV_CACHE_DIR=f"{folder}/{i}") for i, c in enumerate(checkouts)]
        for title, case in {"Re 150": ("coarse", 150), "a new mesh": (path, 100)}.items():
            printed = (subprocess.check_output(command(RESET, *case), **each) for each in cold)
            (before, old), (now, new) = (map(float, text.split()) for text in printed)
            print(f"| {title} | {now:.0f} | {before / now:.1f} | {new / old - 1:.3%} |", flush=True)


PARTS = {"steps": steps, "medium": lambda both: steps(both, "medium"), "resets": resets}


@on_one_core()
def main(commit: str, *parts: str) -> None:
    with TemporaryDirectory() as folder:
        archive = ["git", "archive", "--end-of-options", commit, "hydroenv"]
        files = subprocess.check_output(archive, cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        print(f"{processor()}: times as fast as {commit}")
        for part in parts or PARTS:
            print()
            PARTS[part]([Path(folder), ROOT])


if __name__ == "__main__":
    if not sys.argv[1:] or set(sys.argv[2:]) - set(PARTS):
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
