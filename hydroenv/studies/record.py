"""The result of one run, and the JSON in which a study's folder and the package store it."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from types import GenericAlias
from typing import Any, NamedTuple, Self, get_origin

from hydroenv.evaluation.figures import FAILED_SHARE
from hydroenv.runtime.errors import InputError

FORMAT = 1
_MAX_BYTES = 50_000_000


class Point(NamedTuple):
    """A point of a learning curve: the score of the policy after some steps and CPU seconds."""

    steps: int
    seconds: float
    score: float | None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a run gave. The defaults are those of a run that failed before its first step.

    Attributes:
        score, saving, net_saving: The means that `evaluate` gives, or None for an undefined one.
        failed_episodes: The number of test episodes in which the solver failed.
        steps, seconds: The simulated steps and the CPU time that the method used.
        curve: The points that the method reported, without the final one.
        error: Why the run failed, in one line, or "" if it did not.
        is_lost: Whether the worker died, or could not be reached.
        warnings: The messages of the run's warnings.
        processor: The worker's processor, on which the seconds depend.
    """

    score: float | None = FAILED_SHARE
    saving: float | None = FAILED_SHARE
    net_saving: float | None = FAILED_SHARE
    failed_episodes: int = 0
    steps: int = 0
    seconds: float = 0.0
    curve: list[Point] = field(default_factory=list)
    error: str = ""
    is_lost: bool = False
    traceback: str = ""
    warnings: list[str] = field(default_factory=list)
    processor: str = ""

    @property
    def whole_curve(self) -> list[Point]:
        """The learning curve, which ends at the run's score."""
        return [*self.curve, Point(self.steps, self.seconds, self.score)]


@dataclass(frozen=True, kw_only=True)
class Run:
    """One method on one case, from one seed.

    Attributes:
        title, key, budget: The case's.
        method: The method's name in the study.
        definition: A text that changes whenever the method does.
    """

    id: str
    level: str | None
    title: str
    key: str
    budget: int
    method: str
    definition: str
    seed: int
    outcome: Outcome

    @property
    def version(self) -> str | None:
        """The version of hydroenv whose method made the run, or None for a user's function."""
        match = re.match(r"hydroenv (\S+):", self.definition)
        return match[1] if match else None

    @classmethod
    def from_json(cls, entries: dict[str, Any]) -> Self:
        """Return the run that `asdict` gave the entries of. Bad entries raise a `TypeError`."""
        stored_outcome = entries["outcome"]
        curve = [Point(*point) for point in stored_outcome["curve"]]
        outcome = Outcome(**{**stored_outcome, "curve": curve})
        run = cls(**{**entries, "outcome": outcome})
        for record in (run, outcome):
            for attribute in fields(record):
                kind: Any = attribute.type
                kind = get_origin(kind) if isinstance(kind, GenericAlias) else kind
                if not isinstance(getattr(record, attribute.name), kind):
                    raise TypeError(f"{attribute.name} has the wrong type")
        return run


def encode_runs(runs: Iterable[Run]) -> bytes:
    """Return the contents of a file of runs, which has a line for each."""
    lines = ",\n".join(json.dumps(asdict(run), allow_nan=False) for run in runs)
    return f'{{"hydroenv_runs": {FORMAT}, "runs": [\n{lines}\n]}}\n'.encode()


def read_runs(path: Path) -> list[Run]:
    """Return the runs in a file, or raise an `InputError` that says what is wrong."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"'{path}' is larger than the limit of {_MAX_BYTES // 10**6} MB.")
    try:
        entries = json.loads(path.read_bytes())
        is_newer = entries["hydroenv_runs"] > FORMAT
        runs = [] if is_newer else [Run.from_json(run) for run in entries["runs"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"'{path}' is damaged, or was not written by a study. Remove it to repeat its run."
        ) from None
    if is_newer:
        raise InputError(f"'{path}' has a format that needs a newer hydroenv.")
    return runs
