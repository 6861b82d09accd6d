"""The open channel of Guastoni et al. (2023), in units of its height and its bulk speed."""

import numpy as np

from hydroenv.control.classical import (
    pd_on,
)
from hydroenv.flows.levels import LEVELS, at_level
from hydroenv.flows.profiles import floor_patch
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.span import Span

FRICTION_SPEED, FRICTION_REYNOLDS = 0.064, 180
SENSED = 15  # The sensors' height, in wall units.
# For each mesh, its columns of cells under two patches, and its rows.
CELLS = {"coarse": (2, 12), "medium": (3, 20), "fine": (4, 32)}
_GRADING = 1.6


def turbulent_channel(*, level: str = "easy", planes: int | None = None) -> Flow:
    """Lower a turbulent channel's friction by blowing and suction through patches of its wall.

    Args:
        level: The minimal box, one twice as long and as wide, or one of 2 pi by pi.
        planes: By default one for each row of patches: 16, 32 or 64.
    """
    length, width, patches, rows = at_level(
        level, (2.67, 0.8, 16, 16), (5.34, 1.6, 32, 32), (2 * np.pi, np.pi, 40, 64)
    )
    middles = (np.arange(patches) + 0.5) * length / patches
    return Flow(
        meshes={name: _mesh(length, n * patches // 2, m) for name, (n, m) in CELLS.items()},
        reynolds=2800,
        walls=["bottom"],
        slip=["top"],
        periodic=[("left", "right")],
        span=Span(length=width, planes=rows if planes is None else planes, segments=rows),
        flow_rate=1.0,
        homogeneous=True,
        actuators=[
            Actuator(
                boundary="bottom",
                profile=floor_patch(number, patches, length),
                limit=FRICTION_SPEED,
                lag=0.02,
            )
            for number in range(patches)
        ],
        balanced=True,
        agents=Agents(window=1),
        probes=[(x, SENSED / FRICTION_REYNOLDS) for x in middles],
        observation="fluctuation",
        action_interval=0.05,
        episode_steps=3000,
        max_dt=0.0125,
        settling_time=100,
    )


def _mesh(length: float, columns: int, rows: int) -> Mesh:
    heights = 1 - np.tanh(np.linspace(_GRADING, 0, rows + 1)) / np.tanh(_GRADING)
    return rectangle(np.linspace(0, length, columns + 1), heights)


# The wall's v is minus that at 15 wall units (Choi, Moin and Kim 1994).
_OPPOSITION = pd_on("opposition", "v'", {"observation": "fluctuation"}, kp=1 / FRICTION_SPEED)

TURBULENT_CHANNEL = TaskRecord(
    id="TurbulentChannel-v0",
    make_flow=turbulent_channel,
    page="turbulence",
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
        # A horizon of 25 time units: within 10, acting on the streaks does not yet pay.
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
