"""What a task of the user's own costs: the wait for its first step, and the speed of a batch.

./run python -m benchmarks.tasks
"""

import time
from functools import partial

import numpy as np

from benchmarks.timing import in_a_new_process, in_turns, on_one_core, started
from hydroenv.runtime.machine import processor

NAME = "CylinderRotary"
TASKS = {
    "weights, with power": {"cost": {"drag": 1, "power": 1}},
    "a function of lift and time": {"cost": lambda q: (q["lift"] - np.sin(q["time"])) ** 2},
    "a function of the means": {"cost": lambda q: q["mean"]["lift"] / q["mean"]["drag"]},
    "1,000 new probes": {"observation": [{"pressure": np.linspace((1, -2), (9, 2), 1000)}]},
}


def wait(task: str) -> float:
    """In a new process, from after its imports to the end of its first step."""
    start = time.perf_counter()
    started(NAME, 16, **TASKS[task]).step(np.zeros(16))
    return time.perf_counter() - start


@on_one_core()
def main() -> None:
    print(processor(), "\n\n| Task | First step, s | Cost of a step |\n|---|---|---|")
    for task, keywords in TASKS.items():
        pair = started(NAME, 16, **keywords), started(NAME, 16)
        ratio = np.divide(*in_turns(*(partial(e.step, np.full(16, 0.1)) for e in pair), rounds=101))
        print(f"| {task} | {in_a_new_process(wait, task):.2f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
