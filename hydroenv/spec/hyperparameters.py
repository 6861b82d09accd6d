"""The hyperparameters of a training."""

from dataclasses import dataclass, field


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
CONTROL_AND_PROBES = ("control", "velocity")
