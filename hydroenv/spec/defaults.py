"""The sensors and the settling time of a flow that does not declare them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import labels

_INTERVALS_TO_SETTLE = 100
# A body sheds a pair of vortices while the stream moves by five or six of the body's widths. A
# settling time of this many widths holds about four periods.
_WIDTHS_TO_SETTLE = 25
# A settling time is rounded to a multiple of this, so that every mesh of a flow gives the same.
_SETTLING_TIME_UNIT = 5.0


def observation_of(
    flow: Flow,
) -> str | Mapping[str, ArrayLike] | Sequence[str | Mapping[str, ArrayLike]]:
    """Return the flow's `observation`, or else a sensor for everything that the flow declares."""
    if flow.observation is not None:
        return flow.observation
    sensors = []
    if flow.bodies:
        sensors.append("forces")
    if flow.shear is not None:
        sensors.append("shear")
    if flow.probes is not None:
        sensors.append("velocity")
    sensors += flow.measures
    return sensors or ["time"]


def settling_time(flow: Flow, mesh: Triangulation, inflow: np.ndarray) -> float:
    """Return the flow's `settling_time`, or its default.

    Args:
        inflow: [node, 2] the prescribed velocity.
    """
    if flow.settling_time is not None:
        return float(flow.settling_time)
    if flow.action_interval is not None:
        return float(_INTERVALS_TO_SETTLE * flow.action_interval)
    duration = _WIDTHS_TO_SETTLE * _width_of_bodies(flow, mesh, stream=inflow.sum(axis=0))
    return _SETTLING_TIME_UNIT * max(round(duration / _SETTLING_TIME_UNIT), 1)


def _width_of_bodies(flow: Flow, mesh: Triangulation, stream: np.ndarray) -> float:
    """Return the width that the bodies span across the stream. Without either, it is 1."""
    if not flow.bodies or not stream.any():
        return 1.0
    facets = []
    for entry in flow.bodies:
        facets += [mesh.boundaries[label] for label in labels(as_body(entry).boundary)]
    across = np.array([-stream[1], stream[0]]) / np.hypot(*stream)
    return float(np.ptp(mesh.facet_points[np.concatenate(facets)] @ across))
