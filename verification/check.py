"""One comparison, and one figure that is only stated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """The tolerance is a share of the published value, unless it is absolute."""

    quantity: str
    ours: float
    published: float
    tolerance: float
    absolute: bool = False

    @property
    def error(self) -> float:
        return (self.ours - self.published) / (1 if self.absolute else abs(self.published))

    @property
    def passes(self) -> bool:
        return abs(self.error) <= self.tolerance

    def row(self) -> str:
        scale, unit, digits = (1, "", 4) if self.absolute else (100, " %", 2)
        allowed = f"{scale * self.tolerance:g}{unit}"
        error = f"{scale * self.error:+.{digits}f}{unit}{'' if self.passes else ' MISSED'}"
        ours = round(self.ours, 9) + 0.0
        return f"| {self.quantity} | {ours:.5g} | {self.published:.8g} | {error} | {allowed} |"


@dataclass(frozen=True)
class Note:
    """A figure that explains a check, or a known shortfall. It is printed below the table."""

    quantity: str
    ours: float
    published: float | None = None

    def __str__(self) -> str:
        if self.published is None:
            return f"{self.quantity}: {self.ours:.5g}"
        error = 100 * (self.ours - self.published) / abs(self.published)
        return f"{self.quantity}: {self.ours:.5g}, for {self.published:.5g} ({error:+.1f} %)"
