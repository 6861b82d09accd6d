"""A solver in a process of its own, and the lines of JSON through which the benchmark drives it.

A driver first sets up its flow, spins it up, and prints a description: `solver`, `resolution`, and
the `spacing` in time of its samples. It then reads durations from its input, one on each line. For
each, it advances the flow, and prints the processor `seconds` and the new `samples`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import psutil

ROOT = Path(__file__).parents[2]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class SolverProcess:
    """A running driver, with all that it has reported. Use it in a `with` statement.

    Attributes:
        solver: The solver's name and version.
        resolution: Its mesh and time step, in words.
        spacing: The simulated time between two samples.
        samples: [time][quantity] the samples so far.
        seconds: The processor time so far, for each environment, without set-up and spin-up.
    """

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=os.environ | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        description = self._read_reply()
        self.solver = description["solver"]
        self.resolution = description["resolution"]
        self.spacing = description["spacing"]
        self.samples: list[list[float]] = []
        self.seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.communicate()  # The driver ends when its input does.

    def advance(self, duration: float) -> None:
        """Advance the flow by some time units."""
        print(duration, file=self._process.stdin, flush=True)
        reply = self._read_reply()
        self.seconds += reply["seconds"]
        self.samples += reply["samples"]

    def seconds_per_time_unit(self) -> float:
        return self.seconds / (len(self.samples) * self.spacing)

    def megabytes(self) -> float:
        """Return the memory that the process now holds."""
        return psutil.Process(self._process.pid).memory_info().rss / 1e6

    def _read_reply(self) -> dict:
        for line in self._process.stdout:
            if line.startswith('{"'):
                return json.loads(line)
            print(line, end="", file=sys.stderr)  # The solver's own log.
        raise SystemExit(f"This driver stopped early: {' '.join(self._command)}")


def serve(
    solver: str, resolution: str, spacing: float, step: Callable[[], Sequence], num_envs: int = 1
) -> None:
    """Be the driver's end of a `SolverProcess`. The stand-alone scripts have their own copy.

    Args:
        step: A function that advances the flow by `spacing`, and returns a sample.
        num_envs: The number of flows that `step` advances, among which its time is shared.
    """
    description = {"solver": solver, "resolution": resolution, "spacing": spacing}
    print(json.dumps(description), flush=True)
    for line in sys.stdin:
        step_count = round(float(line) / spacing)
        start = time.process_time()
        samples = [step() for _ in range(step_count)]
        seconds = (time.process_time() - start) / num_envs
        print(json.dumps({"seconds": seconds, "samples": np.array(samples).tolist()}), flush=True)
