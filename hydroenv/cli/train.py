"""`hydroenv train`: PPO into a folder, saved after every update, and judged at the end."""

from argparse import Namespace
from dataclasses import asdict, fields
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.folders import begin_folder
from hydroenv.cli.keywords import keywords_of, usual_flow
from hydroenv.cli.run import environment_for, judged_time
from hydroenv.control.policy import POLICY_FILE
from hydroenv.control.recipes import Recipe, recipe_for
from hydroenv.control.rollout import no_control, roll_out
from hydroenv.envs.registry import find_spec
from hydroenv.envs.settings import Settings
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import require
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.progress import progress

if TYPE_CHECKING:
    from hydroenv.control.ppo import Training

_TRAINING_FILE = "training.h5"


def train(arguments: Namespace) -> None:
    spec = find_spec(arguments.id)
    recipe, keywords = _fill_in_defaults(spec, arguments), keywords_of(arguments)
    # These refuse a mistake before the slow imports and before any folder.
    Settings.of(spec.kwargs["flow"], keywords)
    judge = environment_for(spec, keywords, {})
    require("stable_baselines3", extra="train")
    from hydroenv.output.plots import plot_training

    folder = arguments.resume or begin_folder("train", spec, arguments)
    try:
        from hydroenv.control.ppo import Training

        training = Training(spec.id, keywords, recipe, arguments.seed)
        _learn(training, recipe, folder)
        duration, seed = judged_time(spec), arguments.seed + recipe.num_envs
        policy = training.policy()
        policy.save(folder / POLICY_FILE)
        uncontrolled = roll_out(judge, no_control(judge), duration, seed, "Without control")
        controlled = roll_out(judge, policy, duration, seed, "With the policy")
    except KeyboardInterrupt:
        own_flow = f" {quote(arguments.id)}" * (":" in arguments.id)
        remedy = f"go on with: hydroenv train{own_flow} --resume {quote(str(folder))}"
        raise KeyboardInterrupt(remedy) from None

    plot = folder / "training.png"
    plot_training(plot, training.history, recipe.num_envs, uncontrolled, controlled)
    before, after = (trace.last_half().objective.mean() for trace in (uncontrolled, controlled))
    print(f"policy: {folder / POLICY_FILE}")
    print(f"plot: {plot}")
    print(f"from time {duration / 2:g} to {duration:g}, with seed {seed}")
    print(f"mean {training.objective} without control: {before:.5g}")
    print(f"mean {training.objective} with the policy: {after:.5g}")
    print(f"{training.objective} saving: {100 * (1 - after / before):.1f} %")


def _fill_in_defaults(spec: EnvSpec, arguments: Namespace) -> Recipe:
    """Into the arguments themselves, so that the record holds them."""
    usual, observation = recipe_for(spec.id, usual_flow(spec))
    precision = "double" if arguments.engine == "firedrake" else "single"
    defaults = asdict(usual) | {"observation": observation, "precision": precision}
    for name, value in defaults.items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, value)
    for field in fields(Recipe):
        flag, value = f"--{field.name.replace('_', '-')}", getattr(arguments, field.name)
        if field.type is int:
            count(flag, value, least=2 if field.name in ("minibatch", "rollout_steps") else 1)
        else:
            number(flag, value, most=1)
    return Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})


def _learn(training: "Training", recipe: Recipe, folder: Path) -> None:
    if (folder / _TRAINING_FILE).exists():
        training.load(folder / _TRAINING_FILE)
    rollout, updates = recipe.rollout_steps * recipe.num_envs, training.updates
    with progress("Training", "steps", updates.stop * rollout, done=updates.start * rollout) as bar:
        for _ in updates:
            training.update(on_step=lambda: bar.update(recipe.num_envs))
            with uninterrupted():
                training.save(folder / _TRAINING_FILE)
                training.policy().save(folder / POLICY_FILE)
            recent = np.mean(training.history[-recipe.episode_steps :])
            bar.set_postfix_str(f"{training.objective} {recent:.4g}", refresh=False)
