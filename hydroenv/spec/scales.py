"""The reference length and speed of a flow that is declared in the user's own units."""

from dataclasses import dataclass

from hydroenv.runtime.checks import number
from hydroenv.runtime.pickling import Declaration


@dataclass(frozen=True, kw_only=True)
class Scales(Declaration):
    """The length and the speed on which the Reynolds number and the coefficients are based.

    Attributes:
        length: A body's diameter or chord, or a channel's height, in the units of the mesh.
        speed: The speed of the stream, in the units of the profiles.
    """

    length: float
    speed: float

    def __post_init__(self) -> None:
        number("The scales' length", self.length)
        number("The scales' speed", self.speed)
