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

from hydroenv.cli.folders import create_run_folder, name_tuned_mesh
from hydroenv.cli.keywords import config_of, flag_name, is_function_cost
from hydroenv.cli.training_report import evaluate_trained_policy
from hydroenv.config.config import Config
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.envs.registry import find_spec, flow_of, native_batch, prepare
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.io.training_file import TRAINING_FILE
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import exclusive_use
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import check_actuated
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training import METHODS
from hydroenv.training.defaults import UNUSED_HYPERPARAMETERS, defaults_for, replayed_steps

if TYPE_CHECKING:
    from hydroenv.training.base import Training

DEFAULT_METHOD = "ppo"
# Each value of a sample is held before and after its step, and a save copies both.
_BYTES_PER_VALUE = 32
# The sensors for --probes, if the task's own read no probes. The control lags behind the action,
# so it is part of the state too.
_SENSORS_FOR_PROBES = ("control", "velocity")


def train(arguments: Namespace) -> None:
    """Start or resume a training, save its policy, and evaluate that policy."""
    spec = find_spec(arguments.id)
    _fill_in_defaults(spec, arguments)
    hyperparameters = _checked_hyperparameters(arguments)
    config = config_of(arguments)

    # Making the batch and the evaluator reports a mistake before the slow imports, and before
    # any folder is created.
    native_batch(spec.id, hyperparameters.num_envs, config)
    # The evaluation runs on the CPU, because its one environment would leave a device idle.
    evaluator = Evaluator(spec.id, replace(config, precision="double", device=None), batch_size=1)
    for package in ("stable_baselines3", "tensorboardX", "matplotlib"):
        require(package, extra="train")
    _check_memory(evaluator.batch, hyperparameters, arguments.method)
    name_tuned_mesh(arguments, evaluator.batch.setup)
    config = config_of(arguments)  # The policy names the mesh, as the record does.

    folder = arguments.resume or create_run_folder("train", spec, arguments)
    with exclusive_use(folder):
        try:
            training_class = resolve_name(METHODS[arguments.method])
            training = training_class(spec.id, config, hyperparameters, arguments.seed)
            _run_updates(training, folder)
            training.policy().save(folder / POLICY_FILE)
            evaluate_trained_policy(training, evaluator, folder)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"go on with: {_resume_command(arguments, folder)}") from None


def prepare_default_training(spec: EnvSpec, config: Config) -> None:
    """Fill the cache with the kernels that `train` needs at its defaults."""
    if config.engine not in (None, "compiled") or config.device is not None:
        return
    flow = flow_of(spec, config)
    if not flow.actuators:
        return
    defaults = defaults_for(spec.id, flow, DEFAULT_METHOD)
    keywords = config.to_keywords()
    training_keywords = {"precision": _default_precision(config.engine)} | keywords
    evaluation_keywords = keywords | {"precision": "double"}
    prepare(spec.id, defaults.num_envs, **training_keywords)
    prepare(spec.id, 1, **evaluation_keywords)


def _default_precision(engine: str | None) -> str:
    return "double" if engine == "firedrake" else "single"


def _fill_in_defaults(spec: EnvSpec, arguments: Namespace) -> None:
    """Write the training's defaults into the arguments, so that the run record holds them."""
    flow = flow_of(spec, config_of(arguments))
    check_actuated(flow, "Training")
    defaults = asdict(defaults_for(spec.id, flow, arguments.method))
    if arguments.probes and not reads_shared_probes(flow.observation):
        defaults["observation"] = list(_SENSORS_FOR_PROBES)
    defaults["precision"] = _default_precision(arguments.engine)
    for name in UNUSED_HYPERPARAMETERS.get(arguments.method, ()):
        if getattr(arguments, name) is not None:
            raise InputError(f"--method {arguments.method} has no --{name}.")
        del defaults[name]

    for name, value in defaults.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, value)


def _checked_hyperparameters(arguments: Namespace) -> Hyperparameters:
    """Return the hyperparameters in the arguments, or raise if one is out of its range."""
    unused = UNUSED_HYPERPARAMETERS.get(arguments.method, ())
    values = {}
    for field in fields(Hyperparameters):
        if field.name in unused:
            continue
        value = getattr(arguments, field.name)
        if field.type is int:
            least = 2 if field.name in ("minibatch", "rollout_steps") else 1
            count(flag_name(field.name), value, least=least)
        else:
            number(flag_name(field.name), value, most=1)
        values[field.name] = value
    return Hyperparameters(**values)


def _check_memory(batch: Batch, hyperparameters: Hyperparameters, method: str) -> None:
    """Refuse a training whose samples would not fit in memory."""
    sensors = batch.simulations.first.sensors
    observed = sensors.windows.entries.size if batch.setup.flow.agents else len(sensors.names)
    if method == "sac":
        stored_steps = replayed_steps(hyperparameters, observed)
        flag_to_lower = "--episode-steps"
    else:
        stored_steps = hyperparameters.rollout_steps
        flag_to_lower = "--rollout-steps"
    samples = stored_steps * hyperparameters.num_envs
    require_memory(
        samples * (observed + batch.physics.num_actions) * _BYTES_PER_VALUE,
        f"Keeping {samples:,} observations of {observed:,} values",
        f"lower --num-envs or {flag_to_lower}, or use fewer sensors",
    )


def _run_updates(training: "Training", folder: Path) -> None:
    """Load the folder's training if it has one, and make the remaining updates, saving each."""
    from hydroenv.io.returns_log import ReturnsLog  # It needs an optional package.

    if (folder / TRAINING_FILE).exists():
        training.load(folder / TRAINING_FILE)
    hyperparameters = training.hyperparameters
    updates = training.updates
    steps_per_update = hyperparameters.rollout_steps * hyperparameters.num_envs
    steps_done = updates.start * steps_per_update
    total_steps = updates.stop * steps_per_update

    log = ReturnsLog(folder)
    with closing(log), progress("Training", "steps", total_steps, steps_done) as bar:
        log.write(training.returns.ended)
        for _ in updates:
            training.update(on_step=lambda: bar.update(hyperparameters.num_envs))
            with uninterrupted():
                training.save(folder / TRAINING_FILE)
                training.policy().save(folder / POLICY_FILE)
                log.write(training.returns.ended)
            recent_mean = np.mean(training.history[-hyperparameters.episode_steps :])
            bar.set_postfix_str(f"{training.objective} {recent_mean:.4g}", refresh=False)


def _resume_command(arguments: Namespace, folder: Path) -> str:
    """Return the command line that resumes the training.

    The line repeats a user's flow and cost function, which a run record cannot import, and the
    device, which a run record does not hold.
    """
    words = ["hydroenv", "train"]
    if ":" in arguments.id:
        words.append(arguments.id)
    words += ["--resume", str(folder)]
    if is_function_cost(arguments.cost):
        words += ["--cost", *arguments.cost]
    if arguments.device:
        words += ["--device", arguments.device]
    return shlex.join(words)
