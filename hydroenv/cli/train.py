"""`hydroenv train`: a training in a folder, saved after every update, and evaluated at the end."""

import shlex
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict, fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.folders import begin_folder
from hydroenv.cli.keywords import config_of, names_function
from hydroenv.cli.training_report import evaluate_trained_policy
from hydroenv.config.config import Config
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.envs.registry import find_spec, flow_of, native_batch, prepare
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.io.training_file import TRAINING_FILE
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import sole_use
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.simulation.batch import Batch
from hydroenv.spec.hyperparameters import CONTROL_AND_PROBES, Hyperparameters
from hydroenv.training import METHODS
from hydroenv.training.defaults import UNUSED, defaults_for, replayed_steps

if TYPE_CHECKING:
    from hydroenv.training.base import Training

DEFAULT_METHOD = "ppo"
_BYTES_PER_VALUE = 32  # Of a sample: before and after its step, and in the copies of a save.


def train(arguments: Namespace) -> None:
    spec = find_spec(arguments.id)
    tuning = _fill_in_defaults(spec, arguments)
    config = config_of(arguments)
    # Making these refuses a mistake before the slow imports, and before any folder.
    native_batch(spec.id, tuning.num_envs, config)
    # One environment would leave a device idle.
    evaluator = Evaluator(spec.id, replace(config, precision="double", device=None), batch_size=1)
    for package in ("stable_baselines3", "tensorboardX", "matplotlib"):
        require(package, extra="train")
    _check_memory(evaluator.batch, tuning, arguments.method)

    folder = arguments.resume or begin_folder("train", spec, arguments)
    with sole_use(folder):
        try:
            method = resolve_name(METHODS[arguments.method])
            training = method(spec.id, config, tuning, arguments.seed)
            _learn(training, tuning, folder)
            training.policy().save(folder / POLICY_FILE)
            evaluate_trained_policy(training, evaluator, folder)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"go on with: {_resuming_command(arguments, folder)}") from None


def prepare_default_training(spec: EnvSpec, config: Config) -> None:
    """Fill the cache with the kernels that `train` needs at its defaults."""
    if config.engine not in (None, "compiled") or config.device is not None:
        return
    tuning, _ = defaults_for(spec.id, flow_of(spec, config), DEFAULT_METHOD)
    keywords = config.to_keywords()
    prepare(spec.id, tuning.num_envs, **{"precision": _default_precision(config.engine)} | keywords)
    prepare(spec.id, 1, **keywords | {"precision": "double"})


def _resuming_command(arguments: Namespace, folder: Path) -> str:
    """Return the command that goes on. It repeats what a record cannot import, and the device."""
    words = ["hydroenv", "train"]
    if ":" in arguments.id:
        words.append(arguments.id)
    words += ["--resume", str(folder)]
    if names_function(arguments.cost):
        words += ["--cost", *arguments.cost]
    if arguments.device:
        words += ["--device", arguments.device]
    return shlex.join(words)


def _default_precision(engine: str | None) -> str:
    return "double" if engine == "firedrake" else "single"


def _check_memory(batch: Batch, tuning: Hyperparameters, method: str) -> None:
    """Refuse a training whose samples would not fit in memory."""
    sensors = batch.simulations.first.sensors
    observed = sensors.windows.entries.size if batch.setup.flow.agents else len(sensors.names)
    steps = replayed_steps(tuning, observed) if method == "sac" else tuning.rollout_steps
    samples = steps * tuning.num_envs
    flag = "--episode-steps" if method == "sac" else "--rollout-steps"
    require_memory(
        samples * (observed + batch.physics.num_actions) * _BYTES_PER_VALUE,
        f"Keeping {samples:,} observations of {observed:,} values",
        f"lower --num-envs or {flag}, or use fewer sensors",
    )


def _fill_in_defaults(spec: EnvSpec, arguments: Namespace) -> Hyperparameters:
    """Into the arguments themselves, so that the record holds them."""
    flow = flow_of(spec, config_of(arguments))
    tuned, observation = defaults_for(spec.id, flow, arguments.method)
    if arguments.probes and not reads_shared_probes(observation or flow.observation):
        observation = list(CONTROL_AND_PROBES)
    precision = _default_precision(arguments.engine)
    defaults = asdict(tuned) | {"observation": observation, "precision": precision}
    for name in (unused := UNUSED.get(arguments.method, ())):
        if getattr(arguments, name) is not None:
            raise InputError(f"--method {arguments.method} has no --{name}.")
        del defaults[name]
    for name, value in defaults.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, value)
    used = [field for field in fields(Hyperparameters) if field.name not in unused]
    for field in used:
        flag, value = f"--{field.name.replace('_', '-')}", getattr(arguments, field.name)
        if field.type is int:
            count(flag, value, least=2 if field.name in ("minibatch", "rollout_steps") else 1)
        else:
            number(flag, value, most=1)
    return Hyperparameters(**{field.name: getattr(arguments, field.name) for field in used})


def _learn(training: "Training", tuning: Hyperparameters, folder: Path) -> None:
    from hydroenv.io.returns_log import ReturnsLog  # It needs an optional package.

    if (folder / TRAINING_FILE).exists():
        training.load(folder / TRAINING_FILE)
    rollout, updates = tuning.rollout_steps * tuning.num_envs, training.updates
    done = updates.start * rollout
    log = ReturnsLog(folder)
    with closing(log), progress("Training", "steps", updates.stop * rollout, done) as bar:
        log.write(training.returns.ended)
        for _ in updates:
            training.update(on_step=lambda: bar.update(tuning.num_envs))
            with uninterrupted():
                training.save(folder / TRAINING_FILE)
                training.policy().save(folder / POLICY_FILE)
                log.write(training.returns.ended)
            recent = np.mean(training.history[-tuning.episode_steps :])
            bar.set_postfix_str(f"{training.objective} {recent:.4g}", refresh=False)
