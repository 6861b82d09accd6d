"""One comparison."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    """The tolerance is a share of the published value, unless it is absolute. Without one, the
    row only states an error."""

    quantity: str
    ours: float
    published: float
    tolerance: float | None = None
    absolute: bool = False

    @property
    def error(self) -> float:
        return (self.ours - self.published) / (1 if self.absolute else abs(self.published))

    @property
    def passes(self) -> bool:
        return self.tolerance is None or abs(self.error) <= self.tolerance

    def row(self) -> str:
        scale, unit, digits = (1, "", 4) if self.absolute else (100, " %", 2)
        allowed = "" if self.tolerance is None else f"{scale * self.tolerance:g}{unit}"
        error = f"{scale * self.error:+.{digits}f}{unit}{'' if self.passes else ' MISSED'}"
        ours = round(self.ours, 9) + 0.0
        return f"| {self.quantity} | {ours:.5g} | {self.published:.8g} | {error} | {allowed} |"
