"""The third dimension of a flow."""

from dataclasses import dataclass

from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError

MAX_PLANES = 256  # The cost of a derivative along z grows with the square of the plane count.


@dataclass(frozen=True, kw_only=True)
class Span:
    """A periodic z direction, along which a flow is extruded and its fields are Fourier series.

    Attributes:
        length: The period along z.
        planes: The number of copies of the mesh, up to 256. Copy k lies at
            z = (k + 1/2) length / planes. A multiple of 16 fills the vector registers of any
            processor.
        segments: The number of equal parts into which each actuator is cut along z. This number
            must divide `planes`.
    """

    length: float
    planes: int
    segments: int = 1

    def __post_init__(self) -> None:
        if number("A span's length", self.length, most=1e6) < 1e-6:
            raise InputError("A span's length must be at least 1e-06.")
        if count("planes", self.planes, least=2) > MAX_PLANES:
            raise InputError(f"planes must be at most {MAX_PLANES}, not {self.planes}.")
        if self.planes % count("segments", self.segments):
            raise InputError(f"{self.segments} segments do not divide {self.planes} planes.")
