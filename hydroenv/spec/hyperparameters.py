"""The hyperparameters of a training run."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The hyperparameters of a training run, with defaults that suit PPO without probing.

    Each field is a flag of `hydroenv train`, and the field's metadata holds the flag's help.
    """

    steps: int = field(default=40_960, metadata={"help": "actions in all"})
    num_envs: int = field(default=16, metadata={"help": "the size of the batch"})
    episode_steps: int = field(default=160, metadata={"help": "default: the task's own"})
    rollout_steps: int = field(default=80, metadata={"help": "of each environment, for an update"})
    minibatch: int = field(default=128, metadata={"help": "actions in each step of the optimiser"})
    epochs: int = field(default=10, metadata={"help": "PPO's passes, or SAC's steps an action"})
    learning_rate: float = field(default=5e-4, metadata={"help": "it falls in the second half"})
    discount: float = field(default=0.97, metadata={"help": "of the reward, for each action"})
    exploration: float = field(default=0.3, metadata={"help": "the actions' first deviation"})
    probing_envs: int = field(
        default=0, metadata={"help": "the batch that probes the task; 0 for no probing or memory"}
    )
