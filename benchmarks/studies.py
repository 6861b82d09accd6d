"""What a study itself costs, and what it survives.

./run python -m benchmarks.studies overhead [RUNS]   the driver's memory, and the time for each run
./run python -m benchmarks.studies speed-up [STEPS]  two workers against one, on an idle machine
./run python -m benchmarks.studies kills [KILLS]     kills of the driver, and as many of a worker
"""

import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import gymnasium as gym
import numpy as np
import psutil

import hydroenv
from benchmarks.small_box import BRIEF, ID, guess, small_box
from hydroenv.runtime.progress import quietly
from hydroenv.studies.folder import stored_runs
from hydroenv.studies.local_processes import ONE_THREAD

ROOT = Path(__file__).parents[1]
TIMED_TASK = "hydroenv/CylinderRotary-v0"
TIMED_RUNS = 4
TIMED_ROUNDS = 6
BARE = "import sys; from benchmarks.studies import bare_runs; bare_runs(*sys.argv[1:])"
SEEDS_FOR_A_KILL = 8
DRIVER = "import sys; from benchmarks.studies import logged_study; logged_study(*sys.argv[1:])"


def overhead(folder: Path, runs: int = 1000) -> None:
    """Print the driver's memory along a study of trivial runs, and all that a run takes."""
    hydroenv.register(ID, small_box)
    hydroenv.study(ID, guess, 1, folder / "warm-up", **BRIEF)
    megabytes = {}
    has_ended = threading.Event()

    def watch_memory() -> None:
        while not has_ended.wait(0.5):
            stored = len(list(folder.glob("study/*/*/*.json")))
            megabytes[stored] = psutil.Process().memory_info().rss / 1e6

    threading.Thread(target=watch_memory).start()
    start_time = time.perf_counter()
    start_cpu = os.times()
    try:
        hydroenv.study(ID, guess, runs, folder / "study", workers=1, **BRIEF)
    finally:
        has_ended.set()
    seconds = time.perf_counter() - start_time
    user, system, workers_user, workers_system, _ = np.subtract(os.times(), start_cpu)
    for share in (0.1, 0.5, 1):
        stored = min(megabytes, key=lambda count: abs(count - share * runs))
        print(f"driver's memory after {stored} runs: {megabytes[stored]:.1f} MB")
    print(f"driver's CPU time for each run: {(user + system) / runs:.4f} s")
    print(f"worker's CPU time for each run: {(workers_user + workers_system) / runs:.4f} s")
    print(f"wall time for each run: {seconds / runs:.4f} s")


def stir(make_envs: Callable, steps: int, seed: int, report: Callable | None) -> Callable:
    """Take the same random actions whatever the seed, so that all runs are equally long."""
    envs = make_envs(2)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(steps // envs.num_envs):
        envs.step(envs.action_space.sample())
    return guess(make_envs, steps, seed, report)


def bare_runs(runs: str, steps: str) -> None:
    """Do what the runs of a study simulate, without any study."""
    make_envs = partial(gym.make_vec, TIMED_TASK, precision="single")
    for seed in range(int(runs)):
        stir(make_envs, int(steps), seed, report=None)


def speed_up(folder: Path, steps: int = 40_000) -> None:
    """Print the speed-up of a study's two workers, and as a control that of two bare processes.

    Both include the starts of their processes. The control shows what the machine allows: its two
    cores may share a physical one, or slow each other down. The CPU time then grows.
    """

    def as_study(processes: int) -> None:
        output = mkdtemp(dir=folder)
        arguments = {"steps": steps, "workers": processes, **BRIEF}
        result = hydroenv.study(TIMED_TASK, stir, TIMED_RUNS, output, **arguments)
        assert not any(row["failed"] for row in result.rows), str(result)

    def as_bare_processes(processes: int) -> None:
        command = [sys.executable, "-c", BARE, str(TIMED_RUNS // processes), str(steps)]
        variables = os.environ | ONE_THREAD
        started = [subprocess.Popen(command, cwd=ROOT, env=variables) for _ in range(processes)]
        assert [process.wait() for process in started] == [0] * processes

    hydroenv.study(TIMED_TASK, stir, 1, folder / "warm-up", steps=2, **BRIEF)
    ways = {"study": as_study, "control": as_bare_processes}
    jobs = list(product(ways, (1, 2)))
    seconds: Counter[tuple[str, int]] = Counter()
    cpu_seconds: Counter[tuple[str, int]] = Counter()
    # A shared host's speed drifts, so the jobs take turns, forwards and backwards.
    for name, processes in (jobs + jobs[::-1]) * (TIMED_ROUNDS // 2):
        start = os.times()
        with quietly():
            ways[name](processes)
        *cpu_times, wall_time = np.subtract(os.times(), start)
        seconds[name, processes] += wall_time
        cpu_seconds[name, processes] += sum(cpu_times)
        times = f"{wall_time:.1f} s, and {sum(cpu_times):.1f} s of CPU time"
        print(f"{name}, {processes} at a time: {times}", flush=True)
    for name in ways:
        gain = seconds[name, 1] / seconds[name, 2]
        busy_cores = cpu_seconds[name, 2] / seconds[name, 2]
        print(f"{name}: {gain:.2f} times as fast, with {busy_cores:.2f} cores busy")


def logged(log: str, make_envs: Callable, steps: int, seed: int, report: Callable) -> Callable:
    """Note the seed and the process in a file, and wait a little."""
    with Path(log).open("a") as file:
        file.write(f"{seed} {os.getpid()}\n")
    time.sleep(0.2)
    return guess(make_envs, steps, seed, report)


def logged_study(folder: str, seeds: str) -> None:
    hydroenv.register(ID, small_box)
    method = partial(logged, f"{folder}/starts.txt")
    hydroenv.study(ID, method, int(seeds), f"{folder}/study", workers=2, **BRIEF)


class Witness:
    """Starts drivers of one study, and checks that no finished run is lost or started again."""

    def __init__(self, folder: Path, seeds: int) -> None:
        self.folder = folder
        self.seeds = seeds
        self._finished: dict[int, tuple[object, int]] = {}
        folder.mkdir()
        (folder / "starts.txt").touch()

    def starts(self) -> list[list[int]]:
        """Return the seed and the process of each run that has begun."""
        lines = (self.folder / "starts.txt").read_text().splitlines()
        return [list(map(int, line.split())) for line in lines]

    def start_driver(self) -> subprocess.Popen:
        command = [sys.executable, "-c", DRIVER, self.folder, str(self.seeds)]
        return subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)

    def wait_for_random_moment(self, driver: subprocess.Popen, rng: np.random.Generator) -> None:
        """Wait until another run has begun, and then for up to two runs' time."""
        begun = len(self.starts())
        while len(self.starts()) == begun:
            assert driver.poll() is None, "The study ended before its kill."
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 0.5))

    def check(self) -> int:
        """Return the number of finished runs, after comparing them with those of earlier checks."""
        runs = [run for run in stored_runs(self.folder / "study") if not run.outcome.error]
        starts = Counter(seed for seed, _ in self.starts())
        finished = {run.seed: (run, starts[run.seed]) for run in runs}
        for seed, run_and_starts in self._finished.items():
            assert finished.get(seed) == run_and_starts, f"Seed {seed} was lost or repeated."
        self._finished = finished
        return len(finished)

    def finish(self) -> int:
        """Let a driver do what is missing. Return the number of starts that came to nothing."""
        assert self.start_driver().wait() == 0
        assert self.check() == self.seeds
        return len(self.starts()) - self.seeds


def kill_drivers(folder: Path, kills: int) -> int:
    """Return the number of runs that the kills cut short."""
    rng = np.random.default_rng(0)
    witness = Witness(folder, SEEDS_FOR_A_KILL * kills)
    for _ in range(kills):
        driver = witness.start_driver()
        witness.wait_for_random_moment(driver, rng)
        children = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        driver.wait()
        deadline = time.monotonic() + 60
        while any(map(is_alive, children)):
            assert time.monotonic() < deadline, "A worker outlived its driver."
            time.sleep(0.02)
        witness.check()
    return witness.finish()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_workers(folder: Path, kills: int) -> int:
    """Return the number of runs that the kills cut short. Each kill has a driver of its own."""
    rng = np.random.default_rng(1)
    witness = Witness(folder, seeds=0)
    lost = 0
    for _ in range(kills):
        witness.seeds += SEEDS_FOR_A_KILL
        driver = witness.start_driver()
        witness.wait_for_random_moment(driver, rng)
        _, worker_id = witness.starts()[-1]
        children = {child.pid: child for child in psutil.Process(driver.pid).children()}
        children[worker_id].kill()
        assert driver.wait() == 0
        failed = witness.seeds - witness.check()
        assert failed <= 1, "A worker's death failed another worker's run."
        lost += failed
    witness.finish()
    return lost


def kills(folder: Path, count: int = 10) -> None:
    """Print what the kills cost. An assertion fails if a finished run is lost or repeated."""
    for victim, kill in (("driver", kill_drivers), ("worker", kill_workers)):
        cut_short = kill(folder / victim, count)
        print(f"{count} kills of a {victim}: {cut_short} runs cut short, none lost or repeated")


if __name__ == "__main__":
    name, *sizes = sys.argv[1:]
    with TemporaryDirectory() as scratch:
        benchmark = {"overhead": overhead, "speed-up": speed_up, "kills": kills}[name]
        benchmark(Path(scratch), *map(int, sizes))
