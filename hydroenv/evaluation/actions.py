"""The checks of what a policy returns."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from gymnasium import Space

from hydroenv.control.laws import Controller


class PolicyFault(Exception):
    """A policy's mistake, before the episode and the step are known.

    Attributes:
        problem: What the policy did, as the end of a sentence.
        row: The row of the batch in which it happened, or None if it concerns the whole batch.
    """

    def __init__(self, problem: str, row: int | None = None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.row = row


class EpisodesInterfere(Exception):
    """A policy's episodes affect each other, and so cannot run side by side."""


@contextmanager
def blaming_the_policy(row: int | None = None) -> Iterator[None]:
    """Turn an exception from a policy's code into a `PolicyFault`, with the exception as cause."""
    try:
        yield
    except (PolicyFault, EpisodesInterfere):
        raise
    except Exception as error:
        raise PolicyFault(f"raised {error!r}", row) from error


def checked_actions(
    controller: Controller, observations: np.ndarray, space: Space, is_void: np.ndarray
) -> np.ndarray:
    """Return a controller's actions for a batch, or raise a `PolicyFault`.

    Args:
        space: The batch's action space.
        is_void: [row] whether the row's episode has failed, so that its action does not matter.
    """
    with blaming_the_policy():
        returned = controller(observations)
    actions = as_action_array(returned, space.shape or ()).copy()
    actions[is_void] = 0
    has_nan = np.isnan(actions).reshape(len(actions), -1).any(axis=1)
    if has_nan.any():
        raise PolicyFault("returned an action with a NaN", int(has_nan.argmax()))
    return actions


def as_action_array(returned: object, shape: tuple[int, ...], row: int | None = None) -> np.ndarray:
    """Return what a policy returned as an array of a shape, or raise a `PolicyFault`.

    As in an environment's `step`, a last axis of length 1 may be left out.
    """
    try:
        action = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError) as error:  # The last is a tensor with a gradient.
        raise PolicyFault(f"returned {reprlib.repr(returned)}, which is no array", row) from error
    if action.dtype.kind not in "biuf":
        raise PolicyFault(f"returned {reprlib.repr(returned)} instead of real numbers", row)
    if shape not in (action.shape, (*action.shape, 1)):
        raise PolicyFault(f"returned the shape {action.shape} instead of {shape}", row)
    return action.reshape(shape)
