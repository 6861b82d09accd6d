"""The built-in ids, in the order in which the manual lists them."""

from pkgutil import resolve_name

from hydroenv.flows.record import TaskRecord

NAMESPACE = "hydroenv"

_MODULES_AND_RECORDS = [
    "cylinder:CYLINDER_ROTARY",
    "cylinder:CYLINDER_JETS",
    "channel:CHANNEL_CYLINDER_JETS",
    "cavity:CAVITY",
    "pinball:PINBALL",
    "step:BACKWARD_STEP",
    "convection:RAYLEIGH_BENARD",
    "airfoil:AIRFOIL",
    "airfoil:AIRFOIL_GUST",
    "elastic:ELASTIC_CYLINDER",
    "kolmogorov:KOLMOGOROV",
    "wake:CYLINDER_JETS_3D",
    "convection:RAYLEIGH_BENARD_3D",
    "turbulence:TURBULENT_CHANNEL",
]
RECORDS: list[TaskRecord] = [
    resolve_name(f"hydroenv.flows.{name}") for name in _MODULES_AND_RECORDS
]


def record_of(id: str) -> TaskRecord | None:
    """Return the record of a full id, such as "hydroenv/Cavity-v0", or None for a user's flow."""
    for record in RECORDS:
        if id == f"{NAMESPACE}/{record.id}":
            return record
    return None
