"""Every quantity, by the name that it has in `info` and in a cost."""

from collections.abc import Callable
from functools import partial

from hydroenv.measures import energy, fieldless, forces, friction, heat, power, shear
from hydroenv.measures.declared import Declared
from hydroenv.measures.departure import Departure
from hydroenv.measures.dissipation import Dissipation
from hydroenv.measures.motion import Motion
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.spanned import Spanned
from hydroenv.spec.flow import Flow

QUANTITIES: dict[str, Callable[[Site], Quantity]] = {
    "drag": forces.drag,
    "lift": forces.lift,
    "torque": forces.torque,
    "drag_error": partial(Departure, forces.drag),
    "lift_error": partial(Departure, forces.lift),
    "displacement": partial(Motion, "displacement"),
    "body_velocity": partial(Motion, "body_velocity"),
    "signed_power": power.SignedPower,
    "power": power.Power,
    "energy": energy.Energy,
    "dissipation": Dissipation,
    "shear": shear.shear,
    "friction": friction.friction,
    "nusselt": heat.nusselt,
    "wall_nusselt": heat.WallNusselt,
    "control": fieldless.Control,
    "time": fieldless.Time,
    "reynolds": fieldless.Reynolds,
}


def quantity_names(flow: Flow) -> list[str]:
    """Return the names of the built-in quantities, and of the flow's measures."""
    return [*QUANTITIES, *flow.measures]


def quantity_at(site: Site, name: str) -> Quantity:
    """Return a quantity by its name.

    Every quantity is written for two dimensions. In a span, one that reads the fields is averaged.
    """
    make = partial(Declared, name) if name in site.flow.measures else QUANTITIES[name]
    planar = make(site.plane)
    if not site.physics.span:
        return planar
    if planar.reads_fields:
        return Spanned(site, planar)
    return make(site)
