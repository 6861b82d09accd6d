"""The quantity that control should lower. Every cost, report and plot takes it from here."""

from typing import NamedTuple

from hydroenv.spec.flow import Flow, buoyancy_of, spring_of


class Objective(NamedTuple):
    """The names of the two quantities that summarise a flow.

    Attributes:
        quantity: The quantity that control should lower.
        signal: The quantity that shows the flow's oscillation.
    """

    quantity: str
    signal: str


def objective_of(flow: Flow) -> Objective:
    """Return the objective that a flow declares, or else the default for its kind of flow."""
    quantity = _default_quantity(flow) if flow.objective is None else flow.objective
    if flow.bodies:
        return Objective(quantity, "lift")
    if quantity == "energy" and flow.shear is not None:
        return Objective(quantity, "shear")
    signals = linear_signals(flow)
    if signals and quantity not in signals:
        return Objective(quantity, signals[0])
    return Objective(quantity, quantity)


def linear_signals(flow: Flow) -> list[str]:
    """Return the reported quantities that oscillate at the flow's own frequency.

    They are linear in the fields. A square, such as the energy, may repeat twice in each period of
    the flow, so its frequency is no Strouhal number.
    """
    signals = []
    if flow.bodies:
        signals.append("lift")
    elif flow.shear is not None:
        signals.append("shear")
    if spring_of(flow):
        signals.append("displacement")
    for name, measure in flow.measures.items():
        if measure.target is None and not measure.is_vector:
            signals.append(name)
    return signals


def _default_quantity(flow: Flow) -> str:
    if flow.bodies:
        return "drag"
    if any(buoyancy_of(flow)) and _has_heated_wall(flow):
        return "nusselt"
    if flow.span and flow.walls and flow.flow_rate:
        return "friction"
    return "energy"


def _has_heated_wall(flow: Flow) -> bool:
    """Return whether a wall has a heat flux, or a temperature that not every boundary shares."""
    if flow.heat and flow.heat.has_flux:
        return True
    temperatures = flow.heat.temperatures if flow.heat else {}
    values = list(temperatures.values())
    is_uneven = any(callable(value) or value != values[0] for value in values)
    return is_uneven and any(label in [*flow.walls, *flow.slip] for label in temperatures)
