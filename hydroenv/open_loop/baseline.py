"""A task's open-loop signal: shipped with the package, cached, or else searched for."""

import json
from pathlib import Path

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, flow_of, native_batch
from hydroenv.open_loop.fingerprint import OpaqueError
from hydroenv.open_loop.search import Finding, default_budget, search
from hydroenv.open_loop.signal import Signal
from hydroenv.open_loop.task_key import search_config, setup_of, task_key
from hydroenv.runtime.cache import cached
from hydroenv.runtime.progress import announce, progress
from hydroenv.spec.flow import check_actuated

SHIPPED_FOLDER = Path(__file__).with_name("signals")
_VERSION = 1  # Of the search. Raising it discards the cached signals.
_BATCH_SIZE_IN_2D = 16


def open_loop_signal(id: str, config: Config) -> Signal:
    """Return the best open-loop signal that is known for the task of a configuration.

    Other sensors, or another of the flow's meshes, leave the task as it is. For a task without a
    shipped signal, the first call searches for one, which takes about a minute in two dimensions.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
    """
    check_actuated(flow_of(find_spec(id), config), "An open-loop signal")
    config = search_config(id, config)
    try:
        key = task_key(setup_of(id, config))
    except OpaqueError as error:
        announce(f"The open-loop signal is not cached, as the task could change unseen: {error}.")
        return search_task(id, config).signal
    shipped = shipped_signal(id, key)
    if shipped is not None:
        return shipped

    def search_and_encode() -> bytes:
        return json.dumps(search_task(id, config).signal.to_json()).encode()

    name = f"open-loop-{_VERSION}-{key}-{config.max_substeps or 0}.record"
    entries = cached("records", name, search_and_encode, lambda _, content: json.loads(content))
    return Signal.from_json(entries)


def shipped_signal(id: str, key: str) -> Signal | None:
    """Return the signal that ships for an id, at any level, if its task has this key."""
    for path in SHIPPED_FOLDER.glob("*.json"):
        if path.name.startswith(f"{find_spec(id).name}-"):
            entries = json.loads(path.read_text(encoding="utf-8"))
            if entries["task"] == key:
                return Signal.from_json(entries["signal"])
    return None


def search_task(id: str, config: Config) -> Finding:
    """Search with the default budget and a progress bar. `config` comes from `search_config`."""
    # A span's planes already fill the processor's vector registers, so a batch gains nothing.
    batch_size = 1 if setup_of(id, config).flow.span else _BATCH_SIZE_IN_2D
    envs = native_batch(id, batch_size, config)
    budget = default_budget(batch_of(envs).setup.flow)
    with progress("Searching for an open-loop signal", "million cell steps", budget // 1e6) as bar:
        work_so_far = 0.0

        def show(work: float) -> None:
            nonlocal work_so_far
            work_so_far += work
            bar.update(int(min(work_so_far, budget) // 1e6) - bar.n)

        return search(envs, budget, show)
