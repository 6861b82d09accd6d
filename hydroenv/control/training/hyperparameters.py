"""How `hydroenv train` trains on each flow, unless a flag says otherwise."""

from dataclasses import dataclass, field, replace
from typing import Any

from hydroenv.flows.flow import Flow


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """Each is a flag, with its help. The defaults are PPO's."""

    steps: int = field(default=40_960, metadata={"help": "actions in all"})
    num_envs: int = field(default=16, metadata={"help": "the size of the batch"})
    episode_steps: int = field(default=160, metadata={"help": "actions in an episode"})
    rollout_steps: int = field(default=80, metadata={"help": "of each environment, for an update"})
    minibatch: int = field(default=128, metadata={"help": "actions in each step of the optimiser"})
    epochs: int = field(default=10, metadata={"help": "PPO's passes, or SAC's steps an action"})
    learning_rate: float = field(default=5e-4, metadata={"help": "it falls in the second half"})
    # The default looks ahead a period and a half of a cylinder's shedding.
    discount: float = field(default=0.97, metadata={"help": "of the reward, for each action"})
    # Wider exploration stirs a wake more than it teaches, and costs substeps.
    exploration: float = field(default=0.3, metadata={"help": "the actions' first deviation"})


# Probes show where the vortices are, which forces do not. The control is state too, as it lags.
PROBED = ["control", "velocity"]

_REPLAYED_VALUES = 10**7
_REPLAYED_EPISODES = 2

UNUSED = {"gradient": ("minibatch", "epochs", "discount")}

_TUNED: dict[str, tuple[Hyperparameters, list[str] | None]] = {
    "CylinderRotary": (Hyperparameters(), PROBED),
    "CylinderJets": (Hyperparameters(steps=61_440, exploration=0.22), PROBED),
    # Long episodes, as the last tenth of the saving is won once the wake is stabilised.
    "ChannelCylinderJets": (
        Hyperparameters(steps=102_400, minibatch=256, learning_rate=4e-4, exploration=0.165),
        ["control", "pressure"],
    ),
    # The jet is weak, and the energy answers slowly.
    "Cavity": (
        Hyperparameters(
            steps=120_000,
            episode_steps=250,
            rollout_steps=125,
            minibatch=250,
            discount=0.98,
            exploration=0.5,
        ),
        [*PROBED, "shear"],
    ),
    # The drag answers within a few actions, and fast walls cost ten times the substeps.
    "Pinball": (
        Hyperparameters(
            steps=15_360,
            episode_steps=64,
            rollout_steps=32,
            learning_rate=1e-3,
            discount=0.8,
            exploration=0.08,
        ),
        ["control", "forces"],
    ),
    # A disturbance takes some fifty actions to leave the channel.
    "BackwardStep": (
        Hyperparameters(
            steps=160_000, episode_steps=200, rollout_steps=100, minibatch=200, exploration=0.2
        ),
        [*PROBED, "shear"],
    ),
    # Twelve agents each give a sample, so few passes do.
    "RayleighBenard": (
        Hyperparameters(
            steps=96_000,
            episode_steps=100,
            rollout_steps=50,
            minibatch=960,
            epochs=4,
            exploration=0.5,
        ),
        None,
    ),
    "Airfoil": (
        Hyperparameters(
            steps=32_000,
            episode_steps=100,
            rollout_steps=50,
            minibatch=160,
            discount=0.9,
            exploration=0.15,
        ),
        None,
    ),
    "AirfoilGust": (
        Hyperparameters(
            steps=64_000,
            episode_steps=100,
            rollout_steps=50,
            minibatch=160,
            discount=0.9,
            exploration=0.1,
        ),
        None,
    ),
    "ElasticCylinder": (
        Hyperparameters(steps=51_200, episode_steps=200, exploration=0.15),
        ["displacement", "body_velocity", "lift", "velocity"],
    ),
    # In a span, one environment already fills the lanes, and its agents give many samples.
    "CylinderJets3D": (
        Hyperparameters(steps=7_680, num_envs=2, episode_steps=120, rollout_steps=60),
        PROBED,
    ),
    "RayleighBenard3D": (
        Hyperparameters(
            steps=40_000, num_envs=4, episode_steps=200, rollout_steps=50, minibatch=1600, epochs=4
        ),
        None,
    ),
    "TurbulentChannel": (
        Hyperparameters(
            steps=100_000,
            num_envs=2,
            episode_steps=3000,
            rollout_steps=200,
            minibatch=6400,
            epochs=2,
            discount=0.99,
        ),
        None,
    ),
}

# What other methods do otherwise than PPO.
_BY_METHOD: dict[str, dict[str, Any]] = {
    "ppo": {},
    "sac": {"minibatch": 256, "epochs": 4, "learning_rate": 1e-3},
    "gradient": {
        "steps": 4_800,
        "num_envs": 4,
        "episode_steps": 320,
        "rollout_steps": 40,
        "learning_rate": 1e-2,
        "exploration": 0.01,
    },
}
# The airfoil's forces answer at once, so its horizon can be short.
_SHORT = {"num_envs": 8, "episode_steps": 100, "rollout_steps": 10, "learning_rate": 3e-3}
_ALONE = {"num_envs": 1, "learning_rate": 4e-3}
_BY_FLOW_AND_METHOD: dict[tuple[str, str], dict[str, Any]] = {
    # One long episode, as the last of the saving is won once the wake is stabilised.
    ("CylinderRotary", "gradient"): {
        "steps": 3_840,
        "num_envs": 2,
        "episode_steps": 1_920,
        "rollout_steps": 48,
        "learning_rate": 4e-3,
        "exploration": 1e-3,
    },
    ("Airfoil", "gradient"): _SHORT,
    ("AirfoilGust", "gradient"): _SHORT | {"steps": 19_200},
    ("CylinderJets3D", "gradient"): _ALONE
    | {"steps": 1_200, "episode_steps": 1_200, "rollout_steps": 48, "exploration": 1e-3},
    ("RayleighBenard3D", "gradient"): _ALONE
    | {"steps": 3_000, "episode_steps": 200, "rollout_steps": 20},
    # Over 25 time units: within 10, acting on the streaks does not yet pay.
    ("TurbulentChannel", "gradient"): _ALONE
    | {"steps": 16_000, "episode_steps": 4_000, "rollout_steps": 500},
}


def replayed_steps(tuning: Hyperparameters, observed: int) -> int:
    """Return the steps of the batch that SAC's buffer holds.

    The buffer is saved after each update, so it is kept small. But it must span whole episodes,
    or the critic would forget their beginnings while it learns their ends.

    Args:
        observed: The values that one environment's agents see at a step.
    """
    affordable = _REPLAYED_VALUES // (observed * tuning.num_envs)
    whole_training = max(tuning.steps // tuning.num_envs, 1)
    return min(max(affordable, _REPLAYED_EPISODES * tuning.episode_steps), whole_training)


def tuned_for(env_id: str, flow: Flow, method: str) -> tuple[Hyperparameters, list[str] | None]:
    """The hyperparameters, and the sensors that the policy sees; None for the flow's own."""
    untuned = Hyperparameters(episode_steps=flow.episode_steps), None
    namespace, _, name = env_id.rpartition("-v")[0].rpartition("/")
    name = name if namespace == "hydroenv" else ""
    tuning, sensors = _TUNED.get(name, untuned)
    if method == "gradient" and sensors:  # It needs no critic, and so no whole state.
        sensors = [sensor for sensor in sensors if sensor != "control"]
    changes = _BY_METHOD[method] | _BY_FLOW_AND_METHOD.get((name, method), {})
    return replace(tuning, **changes), sensors
