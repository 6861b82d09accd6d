"""The settings in an earlier release's file, turned into those that pose its problem today.

A stored file keeps the defaults of the release that wrote it, and its format's version tells which
release that was. Every reader that makes an environment from stored settings calls `migrated`.

To change a default or to remove an id, raise the formats' versions, and add a step to `_RELEASES`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from hydroenv.config.episode import as_reynolds
from hydroenv.config.mesh_choice import COARSE, has_replaced_coarse_mesh, same_mesh_at
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.flows.levels import FORMER_COARSE
from hydroenv.flows.registry import NAMESPACE
from hydroenv.flows.removed import current_id, find_removed
from hydroenv.spec.flow import Flow, longest_step

FileKind = Literal["run record", "policy", "checkpoint"]

_FORMER_CHANNEL_MAX_DT = 0.0125
_FORMER_LIFT_WEIGHT = 0.2  # Of the cylinder in a channel, at every level.
_FORMER_CONVECTION_PLANES = 16
_RENAMED_AIRFOIL_MESHES = {"coarse-re3000": "coarse-re2200", "coarse-re5000": "coarse-re3700"}


@dataclass(frozen=True)
class StoredSettings:
    """The environment that a file describes.

    Attributes:
        keywords: The environment's keywords. One that is missing or None is not set.
        inherited: The keywords that a run's controller chooses if they are not set. Such a keyword
            does not take the flow's default.
    """

    env_id: str
    keywords: Mapping[str, Any]
    inherited: Collection[str] = ()

    def changed(self, **keywords: object) -> Self:
        """Return a copy with other values for some keywords."""
        return replace(self, keywords={**self.keywords, **keywords})

    def with_defaults(self, **keywords: object) -> Self:
        """Return a copy in which these keywords have values, unless they are set or inherited."""
        unset = {
            name: value
            for name, value in keywords.items()
            if self.keywords.get(name) is None and not self.inherits(name)
        }
        return self.changed(**unset)

    def inherits(self, name: str) -> bool:
        """Return whether a keyword is left to the run's controller."""
        return name in self.inherited and self.keywords.get(name) is None


FlowFinder = Callable[[StoredSettings], Flow]
"""A function that returns today's flow for an id and its keywords."""


def migrated(
    settings: StoredSettings, kind: FileKind, file_format: int, find_flow: FlowFinder
) -> StoredSettings:
    """Return the settings that make today the environment that a file's settings made then."""
    for release in _RELEASES:
        if file_format <= release.newest_formats[kind]:
            for step in release.steps:
                settings = step(settings, find_flow)
    return settings


def complete_training_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a training's recorded settings, with those that its release had no flag for."""
    completed = dict(settings)
    if "method" not in completed:  # The first release had only PPO, with ten passes over a rollout.
        completed = {"method": "ppo", "epochs": 10} | completed
    if completed["method"] in ("ppo", "sac"):
        completed.setdefault("probing_envs", 0)
    return completed


def _replace_removed_id(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Replace a removed id by its successor, with the keywords that pose the old problem."""
    removed = find_removed(settings.env_id)
    successor = current_id(settings.env_id)
    if removed is None or successor == settings.env_id:
        return settings
    keywords = dict(removed.keywords)
    if removed.id == "TurbulentChannel-v0":
        # A longer step was lowered to this one, so it replaces a stored value too.
        if (settings.keywords.get("max_dt") or 0) > _FORMER_CHANNEL_MAX_DT:
            settings = settings.changed(max_dt=_FORMER_CHANNEL_MAX_DT)
        keywords["max_dt"] = _FORMER_CHANNEL_MAX_DT
        if settings.keywords.get("level") not in (None, "easy"):  # These levels keep their boxes.
            del keywords["box"]
    return replace(settings, env_id=successor).with_defaults(**keywords)


def _keep_lift_weight(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Set the lift's weight that the cylinder in a channel had at its harder levels."""
    is_channel = settings.env_id == f"{NAMESPACE}/ChannelCylinderJets-v0"
    if is_channel and settings.keywords.get("cost") is None:
        return settings.with_defaults(lift_weight=_FORMER_LIFT_WEIGHT)
    return settings


def _keep_reward_baseline(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Ask for the one baseline that a flow had, if it now has another for each episode."""
    flow = find_flow(settings)
    if len(flow.patterns) > 1 or flow.disturbances:
        return settings.with_defaults(reward_baseline="flow")
    return settings


def _drop_ignored_settings(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Unset the keywords that had no effect, and that are now refused."""
    flow = find_flow(settings)
    keywords = settings.keywords
    if keywords.get("engine") == "firedrake" and keywords.get("num_threads") not in (None, 1):
        settings = settings.changed(num_threads=None)
    if (keywords.get("max_dt") or 0) > longest_step(flow):
        settings = settings.changed(max_dt=None)
    if keywords.get("probes") is not None and not settings.inherits("observation"):
        observation = keywords.get("observation") or flow.observation
        if not reads_shared_probes(observation):
            settings = settings.changed(probes=None)
    return settings


def _keep_coarse_mesh(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Name the mesh that was "coarse" in release 0.1, if the file used it.

    The flow's meshes decide, and not its id, as a user's flow may be made from a built-in one.
    """
    flow = find_flow(settings)
    has_built_in_meshes = FORMER_COARSE in flow.meshes and not has_replaced_coarse_mesh(flow)
    if not has_built_in_meshes or settings.inherits("mesh"):
        return settings
    mesh = settings.keywords.get("mesh")
    if mesh is None:
        mesh = next(iter(flow.meshes))
    return settings.changed(mesh=FORMER_COARSE) if mesh == COARSE else settings


def _keep_planes(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Set the planes that convection in a box had at any Rayleigh number, if it now has more."""
    if settings.env_id != f"{NAMESPACE}/RayleighBenard3D-v0":
        return settings
    span = find_flow(settings).span
    has_other_planes = span is not None and span.planes != _FORMER_CONVECTION_PLANES
    return (
        settings.with_defaults(planes=_FORMER_CONVECTION_PLANES) if has_other_planes else settings
    )


def _keep_mesh_at_reynolds(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Name the mesh that a built-in flow's "coarse" was, if it now gives way to a finer one.

    A file names any mesh that its Reynolds number chose. So if it names none, none was chosen.
    """
    reynolds = settings.keywords.get("reynolds")
    is_coarse = settings.keywords.get("mesh") in (None, COARSE) and not settings.inherits("mesh")
    if reynolds is None or not is_coarse or not settings.env_id.startswith(f"{NAMESPACE}/"):
        return settings
    mesh = same_mesh_at(find_flow(settings), COARSE, as_reynolds(reynolds))
    return settings if mesh == COARSE else settings.changed(mesh=mesh)


def _rename_airfoil_mesh(settings: StoredSettings, find_flow: FlowFinder) -> StoredSettings:
    """Give the mesh of one of the airfoil's harder levels its present name."""
    mesh = settings.keywords.get("mesh")
    if settings.env_id == f"{NAMESPACE}/Airfoil-v1" and isinstance(mesh, str):
        return settings.changed(mesh=_RENAMED_AIRFOIL_MESHES.get(mesh, mesh))
    return settings


class _Release(NamedTuple):
    """A release's newest formats, and the steps from its settings to the next release's."""

    newest_formats: Mapping[FileKind, int]
    steps: Sequence[Callable[[StoredSettings, FlowFinder], StoredSettings]]


# From the oldest to the newest.
_RELEASES = [
    _Release(  # 0.1
        {"run record": 1, "policy": 2, "checkpoint": 3},
        [
            _replace_removed_id,  # First, since the other steps look the id up.
            _drop_ignored_settings,
            _keep_coarse_mesh,
            _keep_lift_weight,
            _keep_reward_baseline,
            _keep_planes,
        ],
    ),
    _Release(  # 0.2
        {"run record": 2, "policy": 3, "checkpoint": 4},
        [_rename_airfoil_mesh, _keep_mesh_at_reynolds],
    ),
]
