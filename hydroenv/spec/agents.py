"""How a flow's actuators act as agents of their own."""

from dataclasses import dataclass

from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Agents:
    """The division of a flow among agents, with one agent for each actuator.

    The flow must list its actuators in the order in which they lie. An actuator's segment holds the
    probes, cells and bodies that are nearer to that actuator than to any other.

    Attributes:
        window: The odd number of segments that an agent sees, centred on its own segment. By
            default, an agent sees all segments. In a periodic flow the window wraps around. In any
            other flow, segments past the ends read 0. With a span, the window may be a pair: the
            number of segments along the row of actuators, and the number along z.
        local_weight: The share of an agent's reward that is measured over its window alone. A
            share above 0 needs a cost that has a local form.
    """

    window: int | tuple[int, int] | None = None
    local_weight: float = 0.0

    def __post_init__(self) -> None:
        if isinstance(self.window, list):  # Stored files hold a pair as a list.
            object.__setattr__(self, "window", tuple(self.window))
        if self.window is not None and any(count("window", size) % 2 == 0 for size in self.sizes):
            raise InputError(f"window must be odd, to be centred on an agent, not {self.window}.")
        number("local_weight", self.local_weight, or_zero=True, most=1)

    @property
    def sizes(self) -> tuple[int | None, int | None]:
        """The window's size along the row of actuators, and its size along z. None means all."""
        if isinstance(self.window, tuple) and len(self.window) == 2:
            return self.window
        return self.window, self.window
