"""How a flow's actuators act as agents of their own."""

from dataclasses import dataclass
from typing import Any

from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Agents:
    """One agent for each actuator, which must be listed in the order in which they lie.

    An actuator's segment is all that is nearer to it than to any other: probes, cells and bodies.

    Attributes:
        window: The odd number of segments that an agent sees, centred on its own; by default, all.
            It wraps around a periodic flow. In any other, segments past the ends read 0.
            With a span it may be a pair: so many along the actuators, and so many along z.
        local_weight: The share of an agent's reward that is over its window alone. The cost must
            then have a local form.
    """

    window: int | tuple[int, int] | None = None
    local_weight: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.window, list):  # As stored files have it.
            object.__setattr__(self, "window", tuple(self.window))
        if self.window is not None and any(count("window", n) % 2 == 0 for n in self.sizes):
            raise InputError(f"window must be odd, to be centred on an agent, not {self.window}.")
        number("local_weight", self.local_weight, or_zero=True, most=1)

    @property
    def sizes(self) -> tuple[Any, Any]:
        """The window along the actuators, and along a span."""
        is_pair = isinstance(self.window, tuple) and len(self.window) == 2
        return self.window if is_pair else (self.window, self.window)  # type: ignore[return-value]
