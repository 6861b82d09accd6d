"""The open channel of Guastoni et al. (2023), in units of its height and its bulk speed."""

from typing import NamedTuple

import numpy as np

from hydroenv.control.classical import pd_on
from hydroenv.flows.levels import FORMER_COARSE, LEVELS, at_level
from hydroenv.flows.profiles import floor_patch
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.span import Span

FRICTION_SPEED = 0.064  # u_tau in bulk speeds: the friction Reynolds number over the bulk one.
FRICTION_REYNOLDS = 180
SENSOR_Y_PLUS = 15  # The sensors' height, in wall units.
_GRADING = 1.6  # The strength of the tanh stretching that refines the cells towards the wall.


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


def turbulent_channel(*, level: str = "easy", planes: int | None = None) -> Flow:
    """Lower a turbulent channel's friction by blowing and suction through patches of its wall.

    Args:
        level: The size of the box. "easy" is the minimal box, "medium" is twice as long and twice
            as wide, and "hard" is 2 pi by pi.
        planes: The number of planes along z. By default, there is one for each row of patches: 16,
            32 or 64.
    """
    box = at_level(
        level,
        easy=_Box(2.67, 0.8, 16, 16),
        medium=_Box(5.34, 1.6, 32, 32),
        hard=_Box(2 * np.pi, np.pi, 40, 64),
    )
    if planes is None:
        planes = box.patches_along_z
    # The actuators and probes below make one row along x. The span repeats it in each segment.
    patches = box.patches_along_x
    patch_centres = (np.arange(patches) + 0.5) * box.length / patches
    return Flow(
        meshes={name: _mesh(box, resolution) for name, resolution in _RESOLUTIONS.items()},
        reynolds=2800,
        walls=["bottom"],
        slip=["top"],
        periodic=[("left", "right")],
        span=Span(length=box.width, planes=planes, segments=box.patches_along_z),
        flow_rate=1.0,
        homogeneous=True,
        actuators=[
            Actuator(
                boundary="bottom",
                profile=floor_patch(index, patches, box.length),
                limit=FRICTION_SPEED,
                lag=0.02,
            )
            for index in range(patches)
        ],
        balanced=True,
        agents=Agents(window=1),
        probes=[(x, SENSOR_Y_PLUS / FRICTION_REYNOLDS) for x in patch_centres],
        observation="fluctuation",
        action_interval=0.05,
        episode_steps=3000,
        max_dt=0.025,
        settling_time=100,
    )


def _mesh(box: _Box, resolution: _Resolution) -> Mesh:
    columns = resolution.columns_per_two_patches * box.patches_along_x // 2
    x = np.linspace(0, box.length, columns + 1)
    y = 1 - np.tanh(np.linspace(_GRADING, 0, resolution.rows + 1)) / np.tanh(_GRADING)
    return rectangle(x, y)


# Opposition control: v at the wall is minus v at 15 wall units (Choi, Moin and Kim 1994).
_OPPOSITION = pd_on("opposition", "v'", {"observation": "fluctuation"}, kp=1 / FRICTION_SPEED)

TURBULENT_CHANNEL = TaskRecord(
    id="TurbulentChannel-v0",
    make_flow=turbulent_channel,
    page="turbulence",
    levels=("Re_τ 180, in the minimal box", "twice as long and wide", "2π by 1 by π"),
    classical=dict.fromkeys(LEVELS, _OPPOSITION),
    ppo=Hyperparameters(
        steps=100_000,
        num_envs=2,
        episode_steps=3000,
        rollout_steps=200,
        minibatch=6400,
        epochs=2,
        discount=0.99,
    ),
    changes_for_method={
        # The horizon is 25 time units. Within 10, acting on the streaks brings no saving yet.
        "gradient": {
            "steps": 16_000,
            "num_envs": 1,
            "episode_steps": 4_000,
            "rollout_steps": 500,
            "learning_rate": 4e-3,
        }
    },
    benchmarks={"easy": Benchmark(episodes=48, published="43 % (Guastoni et al.)")},
)
