"""The third dimension of a flow."""

from dataclasses import dataclass

from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError

MAX_PLANES = 256  # A slope along z costs the square of their number.


@dataclass(frozen=True, kw_only=True)
class Span:
    """Extrudes a flow along a periodic z, on which its fields are Fourier series.

    Attributes:
        length: The period.
        planes: The copies of the mesh, at z = (k + 1/2) length / planes; up to 256. A multiple of
            16 fills the vectors of any processor.
        segments: The equal parts into which each actuator is cut along z. They must divide the
            planes.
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
