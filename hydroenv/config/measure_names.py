"""The names that a flow's measures may have."""

import re

from hydroenv.measures.registry import QUANTITIES
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.spec.measure import COMPONENTS
from hydroenv.tasks.sensors import SENSOR_NAMES

# A name stands in flags such as --cost NAME=1, and in the paths of a recording.
_PLAIN_NAME = re.compile(r"[^\W\d_][\w-]*")
_USES_OF_NAMES = {
    "a built-in quantity": QUANTITIES,
    "a sensor": SENSOR_NAMES,
    "an entry of `info`": (
        *("cfl", "cost", "mean", "solver_failed", "substeps"),
        # Gymnasium and Stable-Baselines3 add these.
        *("episode", "final_info", "final_obs", "is_success", "terminal_observation"),
    ),
    "a figure of an evaluation": (
        *("failed", "net_saving", "reward", "saving", "score", "seed", "strouhal"),
        "uncontrolled_cost",
    ),
}


def check_measure_names(flow: Flow) -> None:
    """Raise an `InputError` if a measure's name is no plain word, or already means something."""
    amplitudes = [f"{name}_amplitude" for name in [*QUANTITIES, *flow.measures]]
    vectors = [name for name, measure in flow.measures.items() if measure.is_vector]
    components = [f"{name}_{symbol}" for name in vectors for symbol in COMPONENTS]
    uses = _USES_OF_NAMES | {
        "a quantity's amplitude": amplitudes,
        "another measure's component": components,
    }
    for name in flow.measures:
        if not _PLAIN_NAME.fullmatch(name):
            raise InputError(
                "A measure's name must be a letter, followed by letters, digits, _ or -, not "
                f"{name!r}."
            )
        for use, names in uses.items():
            if name in names:
                raise InputError(f"The measure {name!r} has the name of {use}: rename it.")
