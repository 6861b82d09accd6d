"""This checkout's speed beside that of another commit, on one core.

./run python -m benchmarks.commit COMMIT [ID ...]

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
from hydroenv.flows import FLOWS
from hydroenv.runtime.machine import processor

ROOT = Path(__file__).parent.parent
# The batch, the precision, and the size of the random actions.
CASES = [(1, "double", 0), (1, "single", 0), (16, "single", 0), (16, "single", 1)]
WARM_UP, TIMED = 8, 24

# It uses only what every release offers.
WORKER = """
import sys, time, gymnasium as gym, numpy as np, hydroenv
name, num_envs, precision, size = sys.argv[1:]
envs = gym.make_vec(f"hydroenv/{name}-v0", int(num_envs), precision=precision)
envs.reset(seed=0)
rng = np.random.default_rng(0)
for _ in sys.stdin:
    actions = float(size) * rng.uniform(-1, 1, envs.action_space.shape)
    start = time.perf_counter()
    envs.step(actions)
    print(time.perf_counter() - start, flush=True)
"""


def seconds(checkouts: list[Path], *arguments: object) -> np.ndarray:
    """[action, checkout]"""

    def step(worker: subprocess.Popen) -> float:
        print(file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    command = [sys.executable, "-c", WORKER, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(command, cwd=c, **pipes)) for c in checkouts
        ]
        return np.array([list(map(step, workers)) for _ in range(WARM_UP + TIMED)])[WARM_UP:]


@on_one_core()
def main(commit: str, names: list[str]) -> None:
    with TemporaryDirectory() as folder:
        archive = ["git", "archive", "--end-of-options", commit, "hydroenv"]
        files = subprocess.run(archive, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        os.environ.pop("PYTHONSAFEPATH", None)  # A worker imports the package of its folder.
        print(f"{processor()}: times as fast as {commit}, the median over {TIMED} actions\n")
        headings = [f"{n}, {precision}{', random' * size}" for n, precision, size in CASES]
        print("| Flow |", " | ".join(headings), "|\n" + "|---" * (len(CASES) + 1) + "|")
        for name in names:
            runs = (seconds([Path(folder), ROOT], name, *case) for case in CASES)
            ratios = [f"{np.median(np.divide(*run.T)):.2f}" for run in runs]
            print(f"| `{name}` |", " | ".join(ratios), "|", flush=True)


if __name__ == "__main__":
    if not sys.argv[1:]:
        raise SystemExit(__doc__)
    main(sys.argv[1], sys.argv[2:] or list(FLOWS))
