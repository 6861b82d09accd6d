"""The result of a check, which prints as a table with advice."""

import json
import math
from dataclasses import dataclass
from typing import NamedTuple

from hydroenv.checking.errors import Errors
from hydroenv.checking.trial import Outcome
from hydroenv.runtime.plain import as_json_value

_ADVICE_ABOVE = 0.01  # The relative error from which the report says what to change.
_UNRELIABLE = (
    "Not even the finest mesh resolves the flow, so the true errors may be larger: check again "
    "on a finer mesh."
)
_NO_ADVICE = (
    "Every error is under 1 % of its value, or for a small mean, of its amplitude or the drag."
)
_SHARES = ("saving", "score")  # Their errors are judged against 1, and not against their values.


class Result(NamedTuple):
    """A result's value, and the distance within which the exact value should lie."""

    value: float
    error: float


@dataclass(frozen=True, eq=False)
class Report:
    """The result of `check`, which prints as a table.

    Attributes:
        estimates: A pair of a `value` and its `error` for each result, by name. The value is the
            one that the case gives on its own mesh and with its own time step.
        errors: The parts of each error: `mesh`, `step`, `averaging` and `box`, with the observed
            `order` of convergence. The box is None if no larger box was tried. The order is NaN if
            the meshes do not show one.
        runs: By its title, what each run measured: `averages`, `cells`, the time step `dt`, and
            the mesh's `roughness`.
        remedies: For each part of an error, the change that lowers it.
        not_checked: The sources of error that the estimates leave out.
        is_reliable: Whether at least the finest mesh resolves the flow. If not, the true errors
            may be larger than the estimates.
        id, policy: The names of the environment and of the policy.
        episodes: The number of episodes in each run.
        window: The times since the start between which the results were measured.
    """

    id: str
    policy: str
    episodes: int
    window: tuple[float, float]
    estimates: dict[str, Result]
    errors: dict[str, Errors]
    runs: dict[str, Outcome]
    remedies: dict[str, str]
    not_checked: list[str]
    is_reliable: bool

    @property
    def advice(self) -> list[str]:
        """What to change for the results whose error is over 1 %, by the error's largest part."""
        names_by_cause: dict[str, list[str]] = {}
        for name, errors in self.errors.items():
            if errors.total > _ADVICE_ABOVE * self._size(name):
                parts = errors.parts
                names_by_cause.setdefault(max(parts, key=parts.__getitem__), []).append(name)
        advice = [
            f"For {', '.join(names)}: {self.remedies[cause]}."
            for cause, names in names_by_cause.items()
        ]
        if not self.is_reliable:
            advice.insert(0, _UNRELIABLE)
        return advice

    def to_json(self) -> str:
        """Return the attributes and the advice as JSON. NaN and infinity become null."""
        attributes = vars(self) | {"advice": self.advice}
        return json.dumps(as_json_value(attributes), indent=2, allow_nan=False)

    def __str__(self) -> str:
        start, end = self.window
        lines = [
            f"{self.id}, with the policy {self.policy}",
            f"means of {self.episodes} episodes, from time {start:g} to {end:g}",
            "",
            *self._result_table(),
            "",
            *self._run_table(),
            "",
            *(self.advice or [_NO_ADVICE]),
            f"Not checked: {'; '.join(self.not_checked)}.",
        ]
        return "\n".join(lines)

    def _size(self, name: str) -> float:
        """Return the size against which a result's error is judged.

        A mean that is about 0 by symmetry, such as a cylinder's lift, is judged against its
        amplitude or against the drag.
        """
        if name in _SHARES:
            return 1.0
        related = [name, f"{name}_amplitude"]
        if name == "lift":
            related.append("drag")
        return max(abs(self.estimates[each].value) for each in related if each in self.estimates)

    def _result_table(self) -> list[str]:
        part_names = list(next(iter(self.errors.values())).parts)
        rows = [["", "value", "error", "in %", *part_names, "order"]]
        for name, (value, error) in self.estimates.items():
            errors = self.errors[name]
            percent = f"{100 * error / abs(value):.2f}" if error < abs(value) else "-"
            parts = [f"{part:.2g}" for part in errors.parts.values()]
            order = "-" if math.isnan(errors.order) else f"{errors.order:.1f}"
            rows.append([name, f"{value:.5g}", f"± {error:.2g}", percent, *parts, order])
        return _aligned(rows)

    def _run_table(self) -> list[str]:
        rows = [["", "cells", "time step", "roughness", *self.estimates]]
        for title, outcome in self.runs.items():
            values = [f"{outcome.value(name):.5g}" for name in self.estimates]
            roughness = f"{100 * outcome.roughness:.1f} %"
            rows.append([title, f"{outcome.cells:,}", f"{outcome.dt:.3g}", roughness, *values])
        return _aligned(rows)


def _aligned(rows: list[list[str]]) -> list[str]:
    """Return a table's lines, with the first column flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for title, *cells in rows:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        lines.append("  ".join([title.ljust(widths[0]), *padded]))
    return lines
