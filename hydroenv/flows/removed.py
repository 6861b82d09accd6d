"""The ids that a release had and this one lacks, each with the way to pose its problem today."""

from collections.abc import Mapping
from typing import NamedTuple

from hydroenv.flows.registry import NAMESPACE
from hydroenv.flows.turbulence import MINIMAL_BOX


class RemovedId(NamedTuple):
    """A removed id. Both ids are without their namespace.

    Attributes:
        successor: The id that has taken its place.
        reason: What was wrong with the task.
        keywords: The successor's keywords that pose the removed id's problem at the default level.
    """

    id: str
    successor: str
    reason: str
    keywords: Mapping[str, object]

    @property
    def line(self) -> str:
        """The call that makes an environment for the removed id's problem."""
        keywords = ", ".join(f"{name}={value!r}" for name, value in self.keywords.items())
        return f"gym.make('{NAMESPACE}/{self.successor}', {keywords})".replace("'", '"')

    @property
    def message(self) -> str:
        """The error for a use of the id, with the line and the flags to write instead."""
        flags = []
        for name, value in self.keywords.items():
            flags += [f"--{name.replace('_', '-')}", *as_words(value)]
        return (
            f"{NAMESPACE}/{self.id} was removed, as {self.reason}. Use {self.successor}. For the "
            f"old problem, write {self.line}, or in a command: {self.successor} {' '.join(flags)}"
        )


REMOVED_IDS = [
    RemovedId(
        id="Pinball-v0",
        successor="Pinball-v1",
        reason="its cost left out the power that spins the cylinders",
        keywords={"cost": {"drag": 1}},
    ),
    RemovedId(
        id="BackwardStep-v0",
        successor="BackwardStep-v1",
        reason="its sensor saw the noise too late to cancel it",
        keywords={"observation": "shear"},
    ),
    RemovedId(
        id="Airfoil-v0",
        successor="Airfoil-v1",
        reason="its cost left out the jets' power",
        keywords={"power_weight": 0},
    ),
    RemovedId(
        id="TurbulentChannel-v0",
        successor="TurbulentChannel-v1",
        reason="its cost left out the power, and control could make its box laminar",
        keywords={"box": MINIMAL_BOX, "power_weight": 0},
    ),
]


def find_removed(id: str) -> RemovedId | None:
    """Return the entry of an id, with or without its namespace, or None if it was not removed."""
    for removed in REMOVED_IDS:
        if id.removeprefix(f"{NAMESPACE}/") == removed.id:
            return removed
    return None


def current_id(stored_id: str) -> str:
    """Return today's full id for the full id that a file holds."""
    removed = find_removed(stored_id)
    if removed is None or stored_id == removed.id:  # Without the namespace, it is a user's id.
        return stored_id
    return f"{NAMESPACE}/{removed.successor}"


def as_words(value: object) -> list[str]:
    """Return the words that follow a keyword's flag in a command."""
    if isinstance(value, Mapping):
        return [f"{name}={weight}" for name, weight in value.items()]
    if isinstance(value, list | tuple):
        return [str(entry) for entry in value]
    return [str(value)]
