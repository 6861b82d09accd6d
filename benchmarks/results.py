"""Measure the results page: ./run python -m benchmarks.results [ID[@LEVEL] ...] [--controllers ...]

Each result is stored in benchmarks/results/ as soon as it ends, and docs/results.md is generated
from the stored results. A result is not measured again while its task and its controller stay the
same. Several of these commands may run at once.
"""

import argparse
import json
import math
import re
import time
from dataclasses import replace

import numpy as np

from benchmarks.results_page import write_page
from benchmarks.stored_results import (
    CONTROLLERS,
    FINER_MESH,
    SHIPPED_ON_FINER_MESH,
    Task,
    read,
    tasks_named,
    write,
)
from hydroenv.config.config import Config
from hydroenv.evaluation.candidate import Candidate, candidate_for, no_control
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.evaluation.result import Estimate, Evaluation
from hydroenv.evaluation.runs import EPISODES, Runs, TestEpisodes
from hydroenv.open_loop import open_loop_signal
from hydroenv.open_loop.fingerprint import fingerprint
from hydroenv.open_loop.ship import ship
from hydroenv.open_loop.task_key import setup_of, task_key
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_path, shipped_policy
from hydroenv.runtime.cache import cached_solution, digest
from hydroenv.training.loop import TrainingResult

_LONGEST_DEPARTURE = 60  # In characters. A longer value, such as a list of probes, is shortened.


def measure(task: Task, controller: str, again: bool = False) -> None:
    """Evaluate a controller by the protocol and store its result, unless that is current."""
    path = task.path_of(controller)
    prepared = _prepare(task, controller)
    if prepared is None:
        write(path, {"task": task.key})
        print(f"{task.name}, {controller}: there is none")
        return
    candidate, identity = prepared
    mesh = FINER_MESH if controller == SHIPPED_ON_FINER_MESH else None
    overrides = Config.from_keywords({"level": task.level, "mesh": mesh})
    config = evaluation_config(task.id, candidate, overrides)
    # The task's own sensors decide whether those of the controller are a departure.
    sensors = json.dumps(fingerprint(task.setup.task.sensors))
    key = digest(task.key, task_key(setup_of(task.id, config)), sensors, identity)
    stored = read(path)
    if stored is not None and stored.get("key") == key and not again:
        print(f"{task.name}, {controller}: the stored result is current")
        return

    start = time.process_time()
    result = evaluate_by_protocol(task, config, candidate)
    write(path, {"task": task.key, "key": key, **summary(result)})
    print(
        f"{task.name}, {controller}: score {result.score.in_percent()}, saving "
        f"{result.saving.in_percent()} ({time.process_time() - start:.0f} s)",
        flush=True,
    )


def evaluate_policy(task: Task, policy: Policy) -> Evaluation:
    """Evaluate a trained policy by the protocol."""
    candidate = candidate_for(task.id, policy, task.level)
    config = evaluation_config(task.id, candidate, Config.from_keywords({"level": task.level}))
    return evaluate_by_protocol(task, config, candidate)


def evaluate_by_protocol(task: Task, config: Config, candidate: Candidate) -> Evaluation:
    """Return what `evaluate` would, but take the episodes without control from the cache."""
    evaluator = Evaluator(task.id, config, batch_size=EPISODES)
    episodes = TestEpisodes(count=EPISODES, steps=evaluator.protocol_steps)
    uncontrolled = uncontrolled_runs(evaluator, episodes)
    is_uncontrolled = candidate.make_controller is no_control
    controlled = uncontrolled if is_uncontrolled else evaluator.controlled(episodes, candidate)
    return evaluator.compare(uncontrolled, controlled, candidate)


def uncontrolled_runs(evaluator: Evaluator, episodes: TestEpisodes) -> Runs:
    """Return the episodes without control, which are cached for the task's other controllers.

    The key holds the first two actions' results to the bit, so it changes with the solver too. The
    runs have only what a comparison reads: no times, controls or fields of their own.
    """
    beginning = evaluator.uncontrolled(replace(episodes, steps=2))
    setup_key = task_key(evaluator.batch.setup)
    key = digest(setup_key, repr(episodes), *beginning.means, *beginning.means.values())

    def simulate() -> dict[str, np.ndarray]:
        runs = evaluator.uncontrolled(episodes)
        means = {f"mean {name}": values for name, values in runs.means.items()}
        signals = {f"signal {name}": values for name, values in runs.signals.items()}
        return {"completed": runs.completed, **means, **signals}

    arrays = cached_solution(f"uncontrolled-{key}", simulate)
    return replace(
        beginning,
        episodes=episodes,
        means={name: arrays[f"mean {name}"] for name in beginning.means},
        signals={name: arrays[f"signal {name}"] for name in beginning.signals},
        completed=arrays["completed"],
    )


def summary(result: Evaluation) -> dict[str, object]:
    """Return the part of an evaluation that is stored. A figure is a mean and its error."""
    return {
        "title": result.policy,
        "version": result.version,
        "mesh": result.keywords["mesh"],
        "departures": {name: _shortened(value) for name, value in result.departures.items()},
        "score": _pair(result.score),
        "saving": _pair(result.saving),
        "net_saving": _pair(result.net_saving),
        "failed": result.failed,
        "uncontrolled": {name: _pair(figure) for name, figure in result.uncontrolled.items()},
        "controlled": {name: _pair(figure) for name, figure in result.controlled.items()},
    }


def effort_of(training: TrainingResult) -> dict[str, object]:
    """Return the part of a training that is stored: its simulated actions and its CPU time."""
    return {"steps": training.steps, "seconds": round(training.seconds)}


def _prepare(task: Task, controller: str) -> tuple[Candidate, str] | None:
    """Return a controller with a text that changes whenever it does, or None if there is none."""
    if controller == "none":
        return Candidate("none", no_control), ""
    if controller == "open-loop":
        ship(task.id, task.level)  # The page must show the signal that users get.
        signal = open_loop_signal(task.id, Config.from_keywords({"level": task.level}))
        make_controller = signal.controller if signal.amplitude else no_control
        return Candidate(f"open-loop: {signal.title}", make_controller), repr(signal)
    if controller == "classical":
        classical = task.record.classical.get(task.level)
        if classical is None:
            return None
        candidate = candidate_for(task.id, "classical", task.level)
        title = f"classical: {classical.title}"
        return candidate._replace(title=title), json.dumps(fingerprint(classical))

    path = shipped_path(task.id, task.level)
    if not path.exists():
        return None
    policy = shipped_policy(task.id, task.level)
    method = re.search(r"--method[ =](\w+)", policy.command)
    title = f"shipped: {method[1] if method else 'trained'}, {policy.minutes:.1f} minutes"
    candidate = candidate_for(task.id, "shipped", task.level)
    return candidate._replace(title=title), digest(np.frombuffer(path.read_bytes(), np.uint8))


def _pair(estimate: Estimate) -> list[float | None]:
    return [None if math.isnan(value) else float(f"{value:.5g}") for value in estimate]


def _shortened(departure: object) -> str:
    """Return a departure's value as a short text."""
    is_list = isinstance(departure, list)
    if is_list and all(isinstance(entry, list) for entry in departure):
        return f"{len(departure)} point{'s' * (len(departure) > 1)}"
    if is_list:  # A sensor with its own probes is a dictionary from its name.
        names = [" and ".join(entry) if isinstance(entry, dict) else entry for entry in departure]
        departure = ", ".join(map(str, names))
    text = str(departure)
    return text if len(text) <= _LONGEST_DEPARTURE else f"{text[:_LONGEST_DEPARTURE]}..."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: every id, easy")
    parser.add_argument(
        "--controllers",
        nargs="*",
        choices=CONTROLLERS,
        default=CONTROLLERS,
        help="default: all. With no name after it, the page is only generated",
    )
    parser.add_argument("--again", action="store_true", help="measure current results anew")
    arguments = parser.parse_args()
    for task in tasks_named(arguments.tasks):
        for controller in arguments.controllers:
            measure(task, controller, arguments.again)
            write_page()
    write_page()


if __name__ == "__main__":
    main()
