"""What is measured of a flow. A new quantity is a file here, and a line in `QUANTITIES`."""

from collections.abc import Callable

from hydroenv.measures import energy, forces, heat, plain, power, shear
from hydroenv.measures.quantity import Quantity, Site

QUANTITIES: dict[str, Callable[[Site], Quantity]] = {
    "drag": forces.drag,
    "lift": forces.lift,
    "torque": forces.torque,
    "signed_power": power.SignedPower,
    "power": power.Power,
    "energy": energy.Energy,
    "shear": shear.shear,
    "nusselt": heat.Nusselt,
    "wall_nusselt": heat.WallNusselt,
    "control": plain.Control,
    "time": plain.Time,
    "reynolds": plain.Reynolds,
}
