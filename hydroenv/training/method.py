"""What every method of training offers to the loop that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hydroenv.policies.policy import Policy
from hydroenv.training.returns import Returns


class Method(ABC):
    """A training that advances in updates, and can be saved after each.

    Each update depends only on the seed and on what `save` stores. A resumed training therefore
    matches an unbroken one bit for bit. A method is made from an id, a `Config`, its
    `Hyperparameters` and a seed.

    Attributes:
        objective: The name of the quantity to lower, or "cost".
        steps_done: The actions that have been simulated, summed over the environments.
        returns: The lengths and the returns of the episodes.
        seconds: The CPU time of all updates so far.
        fresh_seed: A seed from which no environment of the training starts.
    """

    objective: str
    steps_done: int
    returns: Returns
    seconds: float
    fresh_seed: int

    @property
    @abstractmethod
    def total_steps(self) -> int | None:
        """The most steps that the training takes, or None if it decides for itself."""

    @property
    @abstractmethod
    def is_finished(self) -> bool:
        """Whether no update remains."""

    @property
    @abstractmethod
    def status(self) -> str:
        """A few words on the latest update, for the progress bar."""

    @abstractmethod
    def update(self, on_step: Callable[[], object]) -> None:
        """Make the next update. `on_step` is called after each step of the batch."""

    @abstractmethod
    def policy(self) -> Policy:
        """Return the policy that the training would give if it ended now."""

    @abstractmethod
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the learning curve: counts of steps, and the objective's mean at each count."""

    @abstractmethod
    def save(self, path: Path) -> None:
        """Write a checkpoint of the batch, with the learner's state in the group "training"."""

    @abstractmethod
    def load(self, path: Path) -> None:
        """Restore the training from a file that `save` wrote."""

    def choices(self) -> list[str]:
        """Return a line on each thing that the method chose for itself."""
        return []
