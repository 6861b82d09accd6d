"""What a checkpoint holds beside the flow's state: its environment's settings and its episodes."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from hydroenv.io import hdf5
from hydroenv.io.checkpoint import read_format
from hydroenv.runtime.errors import InputError

DATASET = "episodes"
_MAX_JSON_BYTES = 50_000_000
_MAX_ENVIRONMENTS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class EpisodesRecord:
    """The progress of the episodes of an environment or a batch.

    Attributes:
        is_batch: Whether a batch wrote the file, even one of a single environment.
        elapsed: The steps of each environment's episode so far.
        has_ended: For each environment of a batch, whether its episode waits for a reset.
        generators: The state of each environment's generator for later resets, or None for one
            that is not NumPy's default kind.
        keywords: The keywords that only later steps and resets depend on, such as a batch's
            `max_episode_steps`.
        unstorable: The environment's keywords whose values no file can hold.
    """

    is_batch: bool
    elapsed: Sequence[int]
    has_ended: Sequence[bool]
    generators: Sequence[dict[str, Any] | None]
    keywords: dict[str, Any] = field(default_factory=dict)
    unstorable: Sequence[str] = ()

    def to_dataset(self) -> np.bytes_:
        """Return the record as JSON."""
        return np.bytes_(json.dumps(asdict(self)))

    @classmethod
    def from_json(cls, entries: dict[str, Any], count: int) -> Self:
        """Return a record from parsed JSON, which must be of `count` environments."""
        record = cls(
            is_batch=bool(entries["is_batch"]),
            elapsed=np.array(entries["elapsed"], dtype=int).reshape(count).tolist(),
            has_ended=np.array(entries["has_ended"], dtype=bool).reshape(count).tolist(),
            generators=list(entries["generators"]),
            keywords=dict(entries["keywords"]),
            unstorable=[str(name) for name in entries["unstorable"]],
        )
        if len(record.restored_generators()) != count or (count > 1 and not record.is_batch):
            raise InputError("its episodes are of another number of environments")
        return record

    def restored_generators(self) -> list[np.random.Generator]:
        """Return each environment's generator. One whose state is not known is seeded anew."""
        generators = []
        for state in self.generators:
            bit_generator = np.random.PCG64()
            if state is not None:
                bit_generator.state = state  # type: ignore[assignment]
            generators.append(np.random.Generator(bit_generator))
        return generators


def generator_state(rng: np.random.Generator) -> dict[str, Any] | None:
    """Return a generator's entry in an `EpisodesRecord`."""
    is_default_kind = isinstance(rng.bit_generator, np.random.PCG64)
    return dict(rng.bit_generator.state) if is_default_kind else None


class SavedEnvironment(NamedTuple):
    """The environment that wrote a checkpoint, as the file describes it.

    Attributes:
        env_id: The id, or None if the environment was made without one.
        scales: The flow's reference length and speed. Both are 1 if it declared no scales.
    """

    file_format: int
    env_id: str | None
    keywords: dict[str, Any]
    episodes: EpisodesRecord
    scales: tuple[float, float]


def read_saved_environment(path: Path) -> SavedEnvironment:
    """Read the settings and the episodes of a checkpoint of any format so far."""
    with hdf5.reading(path, "checkpoint") as file:
        file_format = read_format(file)
        (count,) = hdf5.dataset(file, "time").shape
        if not 0 < count <= _MAX_ENVIRONMENTS:
            raise InputError(f"it declares {count:,} environments")
        settings = _read_json(file, "settings")
        env_id = None if settings["id"] is None else str(settings["id"])
        if env_id and ":" in env_id:  # Gymnasium would import the module named before the colon.
            raise InputError("its id names a module to import")
        keywords = dict(settings["keywords"])
        if DATASET in file:
            episodes = EpisodesRecord.from_json(_read_json(file, DATASET), count)
        else:
            episodes = _estimate_episodes(file, count, keywords["action_interval"])
        return SavedEnvironment(file_format, env_id, keywords, episodes, _read_scales(file))


def _read_scales(file: h5py.File) -> tuple[float, float]:
    if "scales" not in file:
        return 1.0, 1.0
    length = hdf5.array(file, "scales/length", (), float)
    speed = hdf5.array(file, "scales/speed", (), float)
    return float(length), float(speed)


def _estimate_episodes(file: h5py.File, count: int, action_interval: float) -> EpisodesRecord:
    """Return the record for a file that has none. Each episode is taken to have begun at time 0."""
    times = hdf5.array(file, "time", (count,), float)
    return EpisodesRecord(
        is_batch=count > 1 or "training" in file,
        elapsed=[round(time / action_interval) for time in times.tolist()],
        has_ended=[False] * count,
        generators=[None] * count,
    )


def _read_json(file: h5py.File, name: str) -> dict[str, Any]:
    stored = hdf5.dataset(file, name)
    if stored.shape != () or stored.dtype.itemsize > _MAX_JSON_BYTES:
        raise InputError(f"its {name!r} is not a text of at most {_MAX_JSON_BYTES // 10**6} MB")
    return dict(json.loads(stored[()]))
