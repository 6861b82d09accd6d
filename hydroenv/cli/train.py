"""`hydroenv train`: a training in a folder, saved after every update, and judged at the end."""

import shlex
from argparse import Namespace
from contextlib import closing
from dataclasses import asdict, fields
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.folders import begin_folder
from hydroenv.cli.keywords import Keywords, keywords_of, names_function
from hydroenv.cli.run import environment_for, judged_time
from hydroenv.control.policy import POLICY_FILE
from hydroenv.control.rollout import Controller, Trace, no_control, roll_out
from hydroenv.control.training import METHODS, TRAINING_FILE
from hydroenv.control.training.hyperparameters import (
    PROBED,
    UNUSED,
    Hyperparameters,
    replayed_steps,
    tuned_for,
)
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, flow_of, native_batch, prepare
from hydroenv.envs.single import FlowEnv
from hydroenv.envs.task_keywords import reads_shared_probes
from hydroenv.fem.physics import Physics
from hydroenv.measures.friction import worth_of_power
from hydroenv.output.returns_log import ReturnsLog
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import sole_use
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress

if TYPE_CHECKING:
    from hydroenv.control.training.base import Training

DEFAULT_METHOD = "ppo"
_BYTES_PER_VALUE = 32  # Of a sample: before and after its step, and in the copies of a save.


def train(arguments: Namespace) -> None:
    spec = find_spec(arguments.id)
    tuning, keywords = _fill_in_defaults(spec, arguments), keywords_of(arguments)
    # These refuse a mistake before the slow imports and before any folder.
    native_batch(spec.id, tuning.num_envs, **keywords)
    judge = _judge(spec, keywords)
    require("stable_baselines3", extra="train")
    _check_memory(judge, tuning, arguments.method)
    folder = arguments.resume or begin_folder("train", spec, arguments)
    with sole_use(folder):
        _train_in(folder, spec, arguments, keywords, tuning, judge)


def _train_in(
    folder: Path,
    spec: EnvSpec,
    arguments: Namespace,
    keywords: Keywords,
    tuning: Hyperparameters,
    judge: FlowEnv,
) -> None:
    from hydroenv.output.plots import plot_training

    listed = dict.fromkeys(batch_of(judge).settings.reynolds)
    duration, seed = judged_time(judge), arguments.seed + tuning.num_envs
    try:
        training = resolve_name(METHODS[arguments.method])(
            spec.id, keywords, tuning, arguments.seed
        )
        _learn(training, tuning, folder)
        policy = training.policy()
        policy.save(folder / POLICY_FILE)
        controllers: dict[str, Controller] = {
            "Without control": no_control(judge),
            "With the policy": policy,
        }
        runs = {
            reynolds: [
                roll_out(judge, controller, duration, seed, title, reynolds=reynolds).by_cost()
                for title, controller in controllers.items()
            ]
            for reynolds in listed
        }
    except KeyboardInterrupt:
        own = [arguments.id] * (":" in arguments.id)
        cost = ["--cost", *arguments.cost] if names_function(arguments.cost) else []
        device = ["--device", arguments.device] if arguments.device else []
        words = ["hydroenv", "train", *own, "--resume", str(folder), *cost, *device]
        raise KeyboardInterrupt(f"go on with: {shlex.join(words)}") from None

    plot = folder / "training.png"
    plot_training(
        plot, training.history, tuning.num_envs, training.returns.ended, *runs[max(listed)]
    )
    print(f"policy: {folder / POLICY_FILE}")
    print(f"plot: {plot}")
    print(f"minutes of training: {training.seconds / 60:.1f}")
    print(f"from time {duration / 2:g} to {duration:g}, with seed {seed}")
    for reynolds, (uncontrolled, controlled) in runs.items():
        where = f" at Re {reynolds:g}" * (len(runs) > 1)
        _report(uncontrolled.last_half(), controlled.last_half(), where, batch_of(judge).physics)


def prepare_default_training(spec: EnvSpec, keywords: Keywords) -> None:
    """Fill the cache with the kernels that `train` needs at its defaults."""
    tuning, _ = tuned_for(spec.id, flow_of(spec, keywords), DEFAULT_METHOD)
    keywords = {"precision": _default_precision(keywords.get("engine"))} | keywords
    if keywords.get("engine") in (None, "compiled") and "device" not in keywords:
        prepare(spec.id, tuning.num_envs, **keywords)
        prepare(spec.id, 1, **keywords | {"precision": "double"})


def _default_precision(engine: str | None) -> str:
    return "double" if engine == "firedrake" else "single"


def _judge(spec: EnvSpec, keywords: Keywords) -> FlowEnv:
    """Return the environment of the finished policy. On a device, it would leave that idle."""
    changes = {"quantities": [*keywords.get("quantities", []), "power"], "device": None}
    return environment_for(spec, keywords, changes)


def _check_memory(env: FlowEnv, tuning: Hyperparameters, method: str) -> None:
    """Refuse a training whose samples would not fit in memory."""
    batch = batch_of(env)
    sensors = batch.simulations.first.sensors
    observed = sensors.windows.entries.size if batch.settings.flow.agents else len(sensors.names)
    steps = replayed_steps(tuning, observed) if method == "sac" else tuning.rollout_steps
    samples = steps * tuning.num_envs
    flag = "--episode-steps" if method == "sac" else "--rollout-steps"
    require_memory(
        samples * (observed + batch.physics.num_actions) * _BYTES_PER_VALUE,
        f"Keeping {samples:,} observations of {observed:,} values",
        f"lower --num-envs or {flag}, or use fewer sensors",
    )


def _report(uncontrolled: Trace, controlled: Trace, where: str, physics: Physics) -> None:
    name, before, after = controlled.names[0], uncontrolled.objective, controlled.objective
    pairs = {name: (before, after)}
    pairs |= {k: (v, controlled.further[k]) for k, v in uncontrolled.further.items()}
    pairs.pop("reynolds", None)
    for each, (without, with_policy) in pairs.items():
        print(f"mean {each} without control{where}: {without.mean():.5g}")
        print(f"mean {each} with the policy{where}: {with_policy.mean():.5g}")
    spent = next(each for each in ("drag", "nusselt", "friction", "energy") if each in pairs)
    if (usual := pairs[spent][0].mean()) > 0:
        net = usual - np.mean(pairs[spent][1] + worth_of_power(physics, spent) * pairs["power"][1])
        print(f"net saving of {spent}{where}: {100 * net / usual:.1f} %")
    if before.mean():
        print(f"{name} saving{where}: {100 * (before - after).mean() / abs(before.mean()):.1f} %")


def _fill_in_defaults(spec: EnvSpec, arguments: Namespace) -> Hyperparameters:
    """Into the arguments themselves, so that the record holds them."""
    flow = flow_of(spec, keywords_of(arguments))
    tuned, observation = tuned_for(spec.id, flow, arguments.method)
    if arguments.probes and not reads_shared_probes(observation or flow.observation):
        observation = PROBED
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
