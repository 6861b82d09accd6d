"""The settings of a training, with the defaults filled in and checked."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from hydroenv.config.config import Config
from hydroenv.config.mesh_choice import COARSE, is_tuned
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, flow_of, native_batch, prepare
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.runtime.checks import choice, count, number
from hydroenv.runtime.errors import InputError, InstallationError, require
from hydroenv.spec.defaults import observation_of
from hydroenv.spec.flow import Flow, check_actuated
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training import DEFAULT_METHOD, FALLBACK_METHOD, METHODS
from hydroenv.training.auto.budget import GRADIENT_BATCH_SIZES, check_settings
from hydroenv.training.defaults import (
    DERIVED,
    UNLIMITED,
    UNUSED_HYPERPARAMETERS,
    defaults_for,
)
from hydroenv.training.sizing import check_memory, plan_probing

HYPERPARAMETERS = tuple(field.name for field in fields(Hyperparameters))
SEED_LIMIT = 2**31

Spell = Callable[[str], str]
"""A function that gives a setting's name as the user writes it: as a keyword, or as a flag."""

_LEAST_COUNTS = {"minibatch": 2, "rollout_steps": 2, "probing_envs": 0}  # For the others it is 1.
# The sensors for given probes, if the task's own read no probes. The control lags behind the
# action, so it is part of the state too.
_SENSORS_FOR_PROBES = ("control", "velocity")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A training that has been checked, and has not yet begun.

    Attributes:
        env_id, config: The environment to train on. The id has its namespace and version.
        chosen_keywords: The environment's keywords that the training chose, as `config` has them.
        evaluator: The evaluator for the trained policy.
        notes: Lines for the user on what the plan chose, such as another method than the default.
    """

    env_id: str
    config: Config
    method: str
    seed: int
    hyperparameters: Hyperparameters
    chosen_keywords: Mapping[str, object]
    evaluator: Evaluator
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        id: str,
        config: Config,
        method: str | None,
        seed: int,
        requested: Mapping[str, object],
        spell: Spell = str,
    ) -> Self:
        """Fill in the defaults, and report any mistake before the slow imports.

        Args:
            method: A key of `METHODS`. None stands for the default method, or for PPO if the
                default cannot honour the requested hyperparameters.
            requested: The hyperparameters that the user gave. None stands for the default.
        """
        if method is not None:
            choice("method", method, METHODS)
        if count(spell("seed"), seed, least=0) >= SEED_LIMIT:
            raise InputError(f"{spell('seed')} must be less than 2^31, not {seed}.")
        spec = find_spec(id)
        flow = flow_of(spec, config)
        check_actuated(flow, "Training")
        chosen = _default_keywords(flow, config)
        config = replace(config, **chosen)
        notes = []
        is_named = method is not None
        method = method or DEFAULT_METHOD
        try:
            hyperparameters = _hyperparameters_for(method, spec.id, flow, config, requested, spell)
        except InputError as objection:
            if is_named:
                raise
            method = FALLBACK_METHOD
            notes.append(f"method: {method}, in place of {DEFAULT_METHOD}. {objection}")
            hyperparameters = _hyperparameters_for(method, spec.id, flow, config, requested, spell)

        # The evaluation runs on the CPU, because its one environment would leave a device idle.
        evaluation_config = replace(config, precision="double", device=None)
        evaluator = Evaluator(spec.id, evaluation_config, batch_size=1)
        if method != "auto":
            try:
                require("stable_baselines3", extra="train")
            except InstallationError as error:  # The notes tell why another method was chosen.
                raise InstallationError(" ".join([*notes, str(error)])) from None
            hyperparameters, probing_notes = plan_probing(spec.id, config, hyperparameters, spell)
            notes += probing_notes
            check_memory(evaluator.batch, hyperparameters, method, spell)

        resolved_mesh = evaluator.batch.setup.config.mesh
        if config.mesh in (None, COARSE) and is_tuned(resolved_mesh):
            chosen["mesh"] = resolved_mesh  # The record and the policy name the mesh that was used.
        return cls(
            env_id=spec.id,
            config=replace(config, **chosen),
            method=method,
            seed=int(seed),
            hyperparameters=hyperparameters,
            chosen_keywords=chosen,
            evaluator=evaluator,
            notes=tuple(notes),
        )

    @property
    def settings(self) -> dict[str, object]:
        """What a run record holds beside the user's keywords, by the names of the flags.

        It leaves out the hyperparameters that the method decides as it runs.
        """
        unused = UNUSED_HYPERPARAMETERS.get(self.method, ())
        values = asdict(self.hyperparameters)
        used = {
            name: value
            for name, value in values.items()
            if name not in unused and value not in (DERIVED, UNLIMITED)
        }
        return {"seed": self.seed, "method": self.method, **used, **self.chosen_keywords}


def prepare_default_training(id: str, config: Config) -> None:
    """Fill the cache with the kernels that `train` needs at its defaults."""
    if config.engine not in (None, "compiled") or config.device is not None:
        return
    spec = find_spec(id)
    flow = flow_of(spec, config)
    if not flow.actuators:
        return
    defaults = defaults_for(flow, DEFAULT_METHOD)
    keywords = config.to_keywords()
    training_keywords = {"precision": _default_precision(config.engine)} | keywords
    evaluation_keywords = keywords | {"precision": "double"}
    narrower_sizes = [size for size in GRADIENT_BATCH_SIZES if size < defaults.num_envs]
    for num_envs in (defaults.num_envs, *narrower_sizes):
        prepare(spec.id, num_envs, **training_keywords)
    prepare(spec.id, 1, **evaluation_keywords)


def _hyperparameters_for(
    method: str,
    env_id: str,
    flow: Flow,
    config: Config,
    requested: Mapping[str, object],
    spell: Spell,
) -> Hyperparameters:
    """Return a method's hyperparameters for a task, or raise if a setting cannot be honoured."""
    hyperparameters = _checked_hyperparameters(defaults_for(flow, method), requested, method, spell)
    envs = native_batch(env_id, hyperparameters.num_envs, config)  # It refuses a bad keyword.
    if method == "auto":
        check_settings(batch_of(envs), hyperparameters.steps, spell)
    return hyperparameters


def _default_precision(engine: str | None) -> str:
    return "double" if engine == "firedrake" else "single"


def _default_keywords(flow: Flow, config: Config) -> dict[str, Any]:
    """Return the keywords that are not set, and whose defaults differ in a training."""
    keywords: dict[str, Any] = {}
    has_probes_alone = config.probes is not None and config.observation is None
    if has_probes_alone and not reads_shared_probes(observation_of(flow)):
        keywords["observation"] = list(_SENSORS_FOR_PROBES)
    if config.precision is None:
        keywords["precision"] = _default_precision(config.engine)
    return keywords


def _checked_hyperparameters(
    defaults: Hyperparameters, requested: Mapping[str, object], method: str, spell: Spell
) -> Hyperparameters:
    """Return the defaults with the requested changes, or raise if the method cannot honour one."""
    changes: dict[str, Any] = {}
    for field in fields(Hyperparameters):
        name = field.name
        value = requested.get(name)
        if value is None:
            continue
        if name in UNUSED_HYPERPARAMETERS.get(method, ()):
            raise InputError(f"The method {method} has no {spell(name)}.")
        if field.type is int:
            changes[name] = count(spell(name), value, least=_LEAST_COUNTS.get(name, 1))
        else:
            changes[name] = number(spell(name), value, most=1)
    return replace(defaults, **changes)
