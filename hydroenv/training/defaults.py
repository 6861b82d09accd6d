"""The hyperparameters of each method, unless a flag says otherwise. No flow has any of its own."""

from dataclasses import fields, replace
from math import ceil, gcd
from typing import Any

from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.probing import TaskScales

UNLIMITED = 2**62
"""The steps of a method that decides for itself when to stop."""

DERIVED = -1
"""The value of a hyperparameter that `for_batch` or `for_scales` has yet to derive."""

UNUSED_HYPERPARAMETERS = {
    "auto": tuple(
        field.name for field in fields(Hyperparameters) if field.name not in ("steps", "num_envs")
    ),
    "gradient": ("minibatch", "epochs", "discount", "probing_envs"),
}
"""For each method, the hyperparameters that it does not have."""

# In two dimensions, 16 environments fill the vector registers, and cost little more than 4.
# A span's planes fill them already, but an error bar and the probing need two episodes.
_ENVS_IN_2D = 16
_ENVS_IN_SPAN = 2

# The default budgets, for each environment of the default batch.
_PPO_STEPS_EACH = 10_000
_SAC_STEPS_EACH = 3_000

# With half of this horizon, PPO learns to save less on the cylinder.
_HORIZON_PERIODS = 3.5
_ROLLOUT_PERIODS = 4
_MINIBATCHES = 4  # In each of PPO's passes over a rollout.
# More exploration noise disturbs a wake more than it helps learning, and needs more substeps.
_EXPLORED_SHARE = 0.3  # Of the useful size of the actions.

_GRADIENT_HORIZONS = (40, 50, 48, 32, 30, 25)  # In order of preference.

# SAC's replay buffer holds this many observed values, or this many episodes if that is more.
_REPLAYED_VALUES = 10**7
_REPLAYED_EPISODES = 2


def defaults_for(flow: Flow, method: str) -> Hyperparameters:
    """Return a method's defaults. Every method trains on episodes of the task's own length."""
    if method == "gradient":
        return _gradient_defaults(flow)
    num_envs = _ENVS_IN_SPAN if flow.span else _ENVS_IN_2D
    defaults = Hyperparameters(steps=UNLIMITED, num_envs=num_envs, episode_steps=flow.episode_steps)
    if method == "auto":
        return defaults
    defaults = replace(
        defaults,
        probing_envs=DERIVED,
        rollout_steps=DERIVED,
        discount=DERIVED,
        exploration=DERIVED,
    )
    if method == "ppo":
        return replace(defaults, steps=_PPO_STEPS_EACH * num_envs, minibatch=DERIVED)
    steps = _SAC_STEPS_EACH * num_envs
    # The rate is Stable-Baselines3's. At 1e-3 the policy chatters, and so wastes its saving.
    return replace(defaults, steps=steps, minibatch=256, epochs=DERIVED, learning_rate=3e-4)


def for_batch(hyperparameters: Hyperparameters) -> Hyperparameters:
    """Return the hyperparameters with those filled in that follow the size of the batch."""
    num_envs = hyperparameters.num_envs
    return _filled_in(
        hyperparameters,
        epochs=ceil(num_envs / 2),  # SAC makes one update for two transitions of a flow.
        probing_envs=min(max(num_envs, _ENVS_IN_SPAN), _ENVS_IN_2D),
    )


def for_scales(
    hyperparameters: Hyperparameters, agents: int, scales: TaskScales | None
) -> Hyperparameters:
    """Return the hyperparameters with those filled in that follow the task's scales.

    The steps are rounded down to whole rollouts, unless the user gave the rollouts' length for a
    task that is not probed. A training then rounds them up, as stored trainings need.

    Args:
        agents: The number of agents in each flow, or 1.
        scales: What the probing found. Without it, the defaults of `Hyperparameters` serve.
    """
    suited = Hyperparameters()
    if scales is not None:
        suited = Hyperparameters(
            rollout_steps=_ROLLOUT_PERIODS * round(scales.period),
            discount=1 - 1 / (_HORIZON_PERIODS * scales.period),
            exploration=_EXPLORED_SHARE * scales.action_size,
        )
    rounds_down = scales is not None or hyperparameters.rollout_steps == DERIVED
    affordable = max(hyperparameters.steps // hyperparameters.num_envs, 2)
    hyperparameters = _filled_in(
        hyperparameters,
        rollout_steps=min(suited.rollout_steps, affordable),
        discount=suited.discount,
        exploration=suited.exploration,
    )
    steps_of_rollout = hyperparameters.rollout_steps * hyperparameters.num_envs
    if rounds_down:
        rollouts = max(hyperparameters.steps // steps_of_rollout, 1)
        hyperparameters = replace(hyperparameters, steps=rollouts * steps_of_rollout)
    samples = steps_of_rollout * agents
    return _filled_in(hyperparameters, minibatch=max(samples // gcd(samples, _MINIBATCHES), 2))


def replayed_steps(hyperparameters: Hyperparameters, observed: int) -> int:
    """Return how many steps of the batch SAC's replay buffer holds.

    The buffer is saved after each update, so it is kept small. But it must span whole episodes,
    or the critic would forget their beginnings while it learns their ends.

    Args:
        observed: The number of the network's inputs at a step, summed over one flow's agents.
    """
    affordable = _REPLAYED_VALUES // (observed * hyperparameters.num_envs)
    whole_episodes = _REPLAYED_EPISODES * hyperparameters.episode_steps
    whole_training = max(hyperparameters.steps // hyperparameters.num_envs, 1)
    return min(max(affordable, whole_episodes), whole_training)


def _gradient_defaults(flow: Flow) -> Hyperparameters:
    """Return the defaults of the method "gradient". Whole rollouts fill an episode, if they can."""
    fitting = (horizon for horizon in _GRADIENT_HORIZONS if flow.episode_steps % horizon == 0)
    defaults = Hyperparameters(
        steps=4_800,
        num_envs=4,
        episode_steps=flow.episode_steps,
        rollout_steps=next(fitting, _GRADIENT_HORIZONS[0]),
        learning_rate=1e-2,
        exploration=0.01,
    )
    if flow.span:  # Its steps are dear, and one flow's agents give a steady gradient.
        return replace(defaults, steps=2_400, num_envs=1, learning_rate=4e-3)
    return defaults


def _filled_in(hyperparameters: Hyperparameters, **values: Any) -> Hyperparameters:
    """Return the hyperparameters with some values in the place of those that are `DERIVED`."""
    missing = {
        name: value for name, value in values.items() if getattr(hyperparameters, name) == DERIVED
    }
    return replace(hyperparameters, **missing)
