"""How a flow's actuators act as agents of their own."""

from dataclasses import dataclass

from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Agents:
    """One agent for each actuator, which must be listed in the order in which they lie.

    An actuator's segment is all that is nearer to it than to any other: probes, cells and bodies.

    Attributes:
        window: The odd number of segments that an agent sees, centred on its own; by default, all.
            It wraps around a periodic flow. In any other, segments past the ends read 0.
        local_weight: The share of an agent's reward that is over its window alone. It counts as 0
            for a cost that has no local form.
    """

    window: int | None = None
    local_weight: float = 0.0

    def __post_init__(self) -> None:
        if self.window is not None and count("window", self.window) % 2 == 0:
            raise InputError(f"window must be odd, to be centred on an agent, not {self.window}.")
        number("local_weight", self.local_weight, or_zero=True, most=1)
