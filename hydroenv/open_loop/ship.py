"""Search for the signals that ship: ./run python -m hydroenv.open_loop.ship [ID[@LEVEL] ...]

Each signal is written as soon as it is found. A task whose signal is still current is skipped.
"""

import argparse
import json
import time

from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec
from hydroenv.flows.registry import RECORDS
from hydroenv.open_loop.baseline import SHIPPED_FOLDER, search_task, shipped_signal
from hydroenv.open_loop.task_key import search_config, setup_of, task_key
from hydroenv.runtime.files import replacing


def ship(id: str, level: str = "easy", again: bool = False) -> None:
    """Search for the signal of a built-in task, and write it into the package.

    Args:
        again: Whether to search even if the task already has a signal.
    """
    spec = find_spec(id)
    config = search_config(id, Config.from_keywords({"level": level}))
    key = task_key(setup_of(id, config))
    signal = shipped_signal(id, key)
    if signal is not None and not again:
        print(f"{spec.name}@{level}: {signal.title} is current")
        return

    start = time.process_time()
    finding = search_task(id, config)
    entries = {"task": key, "signal": finding.signal.to_json()}
    SHIPPED_FOLDER.mkdir(exist_ok=True)
    with replacing(SHIPPED_FOLDER / f"{spec.name}-v{spec.version}-{level}.json") as file:
        file.write(f"{json.dumps(entries)}\n".encode())
    print(
        f"{spec.name}@{level}: {finding.signal.title} saves {finding.saving:.1%} "
        f"({finding.actions:,} actions, {time.process_time() - start:.0f} s)",
        flush=True,
    )


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: every id, easy")
    parser.add_argument("--again", action="store_true", help="replace current signals too")
    arguments = parser.parse_args()
    for task in arguments.tasks or [record.id for record in RECORDS]:
        id, _, level = task.partition("@")
        ship(id, level or "easy", arguments.again)


if __name__ == "__main__":
    main()
