"""Finding a flow whose sizes or speeds are far from its reference length and speed.

Such a flow is nearly always written in metres or millimetres without `Scales`. It would run, but at
another Reynolds number than its author means, and with forces that are no coefficients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow, buoyancy_of, scales_of
from hydroenv.spec.inputs import Profile, labels
from hydroenv.spec.outlets import pressure_inlets

# A magnitude is far from its reference from these factors on. Just under round numbers, they also
# catch a circle of diameter 10 whose vertices span a little less, or a parabola's peak of 10.
_FAR = 9.5
_FAR_FOR_A_DOMAIN = 19  # A domain need not be as small as the length that governs its flow.
_FAR_FROM_DECLARED = 49  # Scales that the user declared are doubted only for a slip in the units.
_SPANNING_SHARE = 0.9  # A wall that spans this share of the domain is a floor, and has no own size.


class _Clue(NamedTuple):
    """A size or a speed of a flow, in the user's units.

    Attributes:
        text: The clause that states the value in an error.
        is_far: Whether the value is too far from the flow's reference value.
    """

    value: float
    text: str
    is_far: bool


def misfit_of_scales(flow: Flow, mesh: Triangulation) -> str | None:
    """Return the error for sizes or speeds that do not fit a flow's scales, or None if they fit.

    Args:
        mesh: The flow's mesh in the user's units, without joined sides.
    """
    size = _size(flow, mesh)
    speed = _speed(flow, mesh)
    if not size.is_far and not speed.is_far:
        return None
    facts = " and ".join(clue.text for clue in (size, speed) if clue.text)
    length_text = f"{size.value:.3g}"
    speed_text = f"{speed.value:.3g}" if speed.text else "..."
    line = f"scales=hydroenv.Scales(length={length_text}, speed={speed_text})"
    if flow.scales:
        return (
            f"This flow's scales are a length of {flow.scales.length:g} and a speed of "
            f"{flow.scales.speed:g}, but {facts}. Give the mesh, the profiles and the scales in "
            f"the same units, as with {line}."
        )
    return (
        f"Without scales, a flow's Reynolds number and coefficients are based on a length and a "
        f"speed of 1, but {facts}. To work in those units, give the Flow {line}, with the length "
        "and the speed on which you base the Reynolds number."
    )


def _size(flow: Flow, mesh: Triangulation) -> _Clue:
    """Return the size of the flow's largest body, or without a body the width of its domain."""
    length = scales_of(flow).length
    domain = np.ptp(mesh.nodes, axis=0)
    extents = [_extent(mesh, labels(as_body(entry).boundary)) for entry in flow.bodies]
    bodies = [extent for extent in extents if (extent < _SPANNING_SHARE * domain).all()]
    # In a domain with a side of 1, that side is the reference length.
    has_unit_side = np.isclose(domain, length, rtol=0.01, atol=0).any()

    if bodies:
        size = np.max(bodies)
        factor = _FAR_FOR_A_DOMAIN if has_unit_side else _FAR
        # A plate's reference length may be its thickness, and a row's that of one small body.
        is_far = _are_all_far(np.ravel(bodies) / length, factor, flow)
        return _Clue(size, f"its body measures {size:.3g}", is_far)
    width = domain.min()
    inlets = [_extent(mesh, [label]).max() for label in flow.inflow]
    is_far = _are_all_far(np.array([width, *inlets]) / length, _FAR_FOR_A_DOMAIN, flow)
    return _Clue(width, f"its domain is {width:.3g} across", is_far and not has_unit_side)


def _speed(flow: Flow, mesh: Triangulation) -> _Clue:
    """Return the peak speed of the flow's inflows, or else the bulk speed of its flow rate."""
    peaks = [
        _peak_speed(profile, mesh.nodes_on(mesh.boundaries[label])[1])
        for label, profile in flow.inflow.items()
    ]
    speed = max(peaks, default=0.0)
    text = f"its inflow reaches a speed of {speed:.3g}"
    factor = _FAR
    if not speed and flow.flow_rate:
        first_side, _ = flow.periodic[0]
        speed = abs(flow.flow_rate) / np.hypot(*_extent(mesh, [first_side]))
        text = f"its flow rate is a mean speed of {speed:.3g}"
        factor = _FAR_FROM_DECLARED  # In wall units, a turbulent channel's bulk speed is about 20.
    if not speed:
        return _Clue(speed, text="", is_far=False)

    ratio = speed / scales_of(flow).speed
    # A slow stream says nothing about the speeds in a flow that something else drives.
    has_other_drive = flow.force or pressure_inlets(flow.outlets) or any(buoyancy_of(flow))
    is_far = _are_all_far(np.array([ratio]), factor, flow) and not (has_other_drive and ratio < 1)
    return _Clue(speed, text, is_far)


def _are_all_far(ratios: np.ndarray, factor: float, flow: Flow) -> bool:
    """Return whether every ratio is a factor or more away from 1."""
    if flow.scales:
        factor = _FAR_FROM_DECLARED
    return bool(((ratios >= factor) | (ratios <= 1 / factor)).all())


def _extent(mesh: Triangulation, boundaries: Sequence[Label]) -> np.ndarray:
    """Return the width and the height of the box around some boundaries."""
    facets = np.concatenate([mesh.boundaries[label] for label in boundaries])
    return np.ptp(mesh.nodes_on(facets)[1], axis=0)


def _peak_speed(profile: Profile, points: np.ndarray) -> float:
    """Return a profile's largest speed at some points. An invalid one, refused later, gives 0."""
    result = profile(*points.T.copy())
    try:
        u, v = result
        peak = float(np.max(np.hypot(u, v)))
    except (TypeError, ValueError):
        return 0.0
    return peak if np.isfinite(peak) else 0.0
