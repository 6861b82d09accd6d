"""Measure the method auto: ./run python -m benchmarks.default_method [ID[@LEVEL] ...] [--seeds ...]

Each run is `hydroenv train ID --seed SEED`, and an evaluation of its policy by the protocol. The
figures are stored in benchmarks/trainings/ as the run ends, and a run is not made again while its
task stays the same. After a change of the method, use --again. The table in docs/auto.md is
generated from the stored figures.
"""

import argparse
from pathlib import Path

import hydroenv
from benchmarks.results import evaluate_by_protocol, summary
from benchmarks.stored_results import Task, read, tasks_named, write
from hydroenv.cli.ship import ship
from hydroenv.config.config import Config
from hydroenv.evaluation.candidate import candidate_for
from hydroenv.evaluation.protocol import evaluation_config

FOLDER = Path(__file__).with_name("trainings")
SEEDS = (0, 1, 2)
SHIPPED_SEED = 0


def measure(task: Task, seed: int, again: bool, ships: bool) -> None:
    """Train and evaluate a policy, and store the figures, unless the stored ones are current."""
    path = FOLDER / f"{task.file_stem}-auto-{seed}.json"
    stored = read(path)
    if stored is not None and stored["task"] == task.key and not again:
        print(f"{task.name}, seed {seed}: the stored result is current")
        return

    keywords = {} if task.level == "easy" else {"level": task.level}
    training = hydroenv.train(task.id, seed=seed, **keywords)
    candidate = candidate_for(task.id, training.policy, task.level)
    config = evaluation_config(task.id, candidate, Config.from_keywords(keywords))
    result = evaluate_by_protocol(task, config, candidate)
    effort = {"steps": training.steps, "seconds": round(training.seconds)}
    write(path, {"task": task.key} | effort | summary(result) | {"title": "auto"})
    if ships and seed == SHIPPED_SEED:
        ship(training.folder)
    print(f"{task.name}, seed {seed}: saving {result.saving.in_percent()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: every id, easy")
    parser.add_argument(
        "--seeds",
        nargs="*",
        type=int,
        default=SEEDS,
        help="default: 0 1 2. With no number after it, the table is only generated",
    )
    parser.add_argument("--again", action="store_true", help="measure current results anew")
    parser.add_argument("--ship", action="store_true", help="ship the new policies of seed 0")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        for task in tasks_named(arguments.tasks):
            measure(task, seed, arguments.again, arguments.ship)


if __name__ == "__main__":
    main()
