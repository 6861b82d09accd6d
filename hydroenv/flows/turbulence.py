"""The open channel of Guastoni et al. (2023), in units of its height and its bulk speed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydroenv.control.classical import pd_on
from hydroenv.flows.levels import FORMER_COARSE, LEVELS, at_level, coarse_name
from hydroenv.flows.profiles import floor_patch
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.span import MAX_PLANES, Span

FRICTION_SPEED = 0.064  # u_tau in bulk speeds: the friction Reynolds number over the bulk one.
FRICTION_REYNOLDS = 180
SENSOR_Y_PLUS = 15  # The sensors' height, in wall units.
_GRADING = 1.6  # The strength of the tanh stretching that refines the cells towards the wall.

MINIMAL_BOX = (2.67, 0.8)  # The length and the width of Guastoni et al.
# A patch is about as long and as wide as in the minimal box, which has 16 by 16 of them.
_PATCH_LENGTH = 2.67 / 16
_PATCH_WIDTH = 0.8 / 16
_PATCHES_IN_GROUP = 8  # The patches along each direction are a multiple of this.


class _Box(NamedTuple):
    """The size of the channel, and the number of wall patches along each direction."""

    length: float
    width: float
    patches_along_x: int
    patches_along_z: int


class _Resolution(NamedTuple):
    """The numbers of columns and rows of cells in a mesh."""

    columns_per_two_patches: int
    rows: int


_RESOLUTIONS = {
    "coarse": _Resolution(2, 12),
    "medium": _Resolution(3, 20),
    "fine": _Resolution(4, 32),
    FORMER_COARSE: _Resolution(2, 12),
}
# The meshes, by the Reynolds number at which their cells are equally long in wall units.
_COARSE_MESHES = {2800: "coarse", 4400: "medium", 6200: "fine"}


def turbulent_channel(
    *,
    level: str = "easy",
    box: Sequence[float] | None = None,
    planes: int | None = None,
    power_weight: float = 1.0,
) -> Flow:
    """Lower a turbulent channel's friction by more than the power of blowing through its wall.

    Args:
        box: The length and the width, in heights. By default, the level sets them to 2.67 by 1.6,
            5.34 by 1.6, or 2 pi by pi.
        planes: The number of planes along z. By default, there is one for each row of patches.
        power_weight: The share of the actuators' power that the cost counts. At 0 the power is not
            measured, which allows longer time steps.
    """
    level_box = at_level(level, (2.67, 1.6), (5.34, 1.6), (2 * np.pi, np.pi))
    channel = _with_patches(level_box if box is None else box)
    power_weight = number("power_weight", power_weight, or_zero=True)
    # The power that friction takes is the friction times the wall's length, at a bulk speed of 1.
    net_friction = {"friction": 1, "power": power_weight / channel.length}
    if planes is None:
        planes = channel.patches_along_z
    # The actuators and probes below make one row along x. The span repeats it in each segment.
    patches = channel.patches_along_x
    patch_centres = (np.arange(patches) + 0.5) * channel.length / patches
    meshes = {name: _mesh(channel, resolution) for name, resolution in _RESOLUTIONS.items()}
    meshes |= {coarse_name(reynolds): meshes[name] for reynolds, name in _COARSE_MESHES.items()}
    return Flow(
        meshes=meshes,
        reynolds=2800,
        walls=["bottom"],
        slip=["top"],
        periodic=[("left", "right")],
        span=Span(length=channel.width, planes=planes, segments=channel.patches_along_z),
        flow_rate=1.0,
        homogeneous=True,
        actuators=[
            Actuator(
                boundary="bottom",
                profile=floor_patch(index, patches, channel.length),
                limit=FRICTION_SPEED,
                lag=0.02,
            )
            for index in range(patches)
        ],
        balanced=True,
        agents=Agents(window=1),
        probes=[(x, SENSOR_Y_PLUS / FRICTION_REYNOLDS) for x in patch_centres],
        observation="fluctuation",
        cost=net_friction if power_weight else None,
        action_interval=0.05,
        episode_steps=3000,
        max_dt=0.025,
        settling_time=100,
    )


def _with_patches(size: Sequence[float]) -> _Box:
    """Return a box of a checked length and width, with patches of about the usual size."""
    if np.asarray(size, dtype=object).shape != (2,):
        raise InputError(f"box must be a length and a width, such as (2.67, 0.8), not {size!r}.")
    length = number("The box's length", size[0], most=50)
    width = number("The box's width", size[1], most=MAX_PLANES * _PATCH_WIDTH)
    return _Box(
        length=length,
        width=width,
        patches_along_x=_patch_count(length, _PATCH_LENGTH),
        patches_along_z=_patch_count(width, _PATCH_WIDTH),
    )


def _patch_count(side: float, patch_size: float) -> int:
    groups = round(side / patch_size / _PATCHES_IN_GROUP)
    return _PATCHES_IN_GROUP * max(groups, 1)


def _mesh(box: _Box, resolution: _Resolution) -> Mesh:
    columns = resolution.columns_per_two_patches * box.patches_along_x // 2
    x = np.linspace(0, box.length, columns + 1)
    y = 1 - np.tanh(np.linspace(_GRADING, 0, resolution.rows + 1)) / np.tanh(_GRADING)
    return rectangle(x, y)


# Opposition control: v at the wall is minus v at 15 wall units (Choi, Moin and Kim 1994).
_OPPOSITION = pd_on("opposition", "v'", {}, kp=1 / FRICTION_SPEED)

TURBULENT_CHANNEL = TaskRecord(
    id="TurbulentChannel-v1",
    make_flow=turbulent_channel,
    page="turbulence",
    levels=("Re_τ 180, in a box of 2.67 by 1 by 1.6", "5.34 by 1 by 1.6", "2π by 1 by π"),
    classical=dict.fromkeys(LEVELS, _OPPOSITION),
    benchmarks={"easy": Benchmark(published="43 % (Guastoni et al.)")},
)
