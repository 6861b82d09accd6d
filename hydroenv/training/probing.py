"""The scales of a task's actions, sensors and time, found by short runs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Self

import numpy as np
from scipy.linalg import svd

from hydroenv.control.memory import Memory
from hydroenv.open_loop.search import most_probing_actions, probe
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.training.agents import AgentLayout
from hydroenv.training.moments import moments_of, with_one
from hydroenv.training.runner import Runner

SENSOR_CLIP = 10.0
"""The limit of a normalised sensor, in standard deviations."""

_MOST_CHANNELS = 16  # More sensors than this are replaced by their leading principal components.
_MOST_SAMPLES = 1000  # Of agents' observations, from which their statistics are found.
_STIRRING_STEPS = (32, 200)  # The run that stirs the flow lasts an episode, within these limits.
_PERIODS_IN_EPISODE = 5  # Assumed for a flow that shows no oscillation.
_PERIOD_STEPS = (8, 48)  # The least and the most actions in the flow's period.
_FILTER_PERIODS = np.array([1 / 16, 1 / 8, 1 / 4, 1 / 2])  # The filters' time constants.
_NOISE_PERIODS = (1 / 8, 2)  # The range of the random actions' correlation times.
_ROUND_OFF = 1e-6  # A relative change that single precision cannot tell from none.
_NEGLIGIBLE = 1e-12  # A sensor that varies by this share of the largest sensor reads only noise.
_STIRRED = slice(1, None, 2)  # The second environment of each pair.
_KEPT_ENVS = 16  # The observations of more environments would add memory, and little knowledge.
_NAMED_SENSORS = 5  # In a message.


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskScales:
    """What the probing found.

    Attributes:
        action_size: The largest amplitude at which some open-loop signals do little harm.
        period: The actions in a period of the uncontrolled flow, or a guess if it has none.
        work_per_action: The time steps of one cell that an action takes.
        mean, scale: [entry] the means and the standard deviations of an agent's sensors.
        projection: [channel, entry] the map from the normalised sensors to the channels that a
            policy reads. The channels have about the size of the actions.
        stirred_moments: The `moments_of` a memory's features and a 1, under random actions.
    """

    action_size: float
    period: float
    work_per_action: float
    mean: np.ndarray
    scale: np.ndarray
    projection: np.ndarray
    stirred_moments: np.ndarray

    @classmethod
    def unknown(cls, entries: int, outputs: int) -> Self:
        """Return placeholders of the right shapes, for agents of so many sensors and actuators."""
        channels = min(entries, _MOST_CHANNELS)
        features = (channels + outputs) * (1 + len(_FILTER_PERIODS))
        return cls(
            action_size=1.0,
            period=float(_PERIOD_STEPS[0]),
            work_per_action=0.0,
            mean=np.zeros(entries),
            scale=np.ones(entries),
            projection=np.zeros((channels, entries)),
            stirred_moments=np.zeros((features + 1, features + 1)),
        )

    def __str__(self) -> str:
        channels = len(self.projection)
        noun = "channel" if channels == 1 else "channels"
        return (
            f"actions of up to {self.action_size:g}, a period of {self.period:.0f} actions, and "
            f"the sensors in {channels} {noun}"
        )

    def memory(self, agents: int, outputs: int) -> Memory:
        """Return the memory that suits these scales, with no open-loop signal."""
        return Memory(
            projection=self.projection,
            rates=1 - np.exp(-1 / (self.period * _FILTER_PERIODS)),
            signal=np.zeros((2, agents * outputs)),
            frequency=0.0,
            agents=agents,
        )


def most_probing_steps(batch: Batch) -> int:
    """Return the most actions that `probe_task` simulates, summed over the environments."""
    return most_probing_actions(batch.size) + batch.size * _stirring_steps(batch)


def probe_task(runner: Runner, rng: np.random.Generator) -> TaskScales:
    """Find a task's scales.

    Raises:
        InputError: If the actions do not change the cost.

    Warns:
        UserWarning: If a sensor is constant.
    """
    setup = runner.batch.setup
    layout = AgentLayout.of(runner.batch)
    findings = probe(runner.envs, on_work=lambda work: runner.count_step())
    period = setup.flow.episode_steps / _PERIODS_IN_EPISODE
    if findings.flow_frequency:
        period = 1 / (findings.flow_frequency * setup.action_interval)
    period = float(np.clip(period, *_PERIOD_STEPS))

    observations, actions = _stir(runner, findings.size, period, rng)
    samples = np.concatenate(observations)
    _warn_of_constant_sensors(runner.envs.observation_names, _are_constant(samples))
    samples = samples[rng.permutation(len(samples))[:_MOST_SAMPLES]]
    if layout.windows:
        samples = samples[: ceil(_MOST_SAMPLES / layout.agents)]
        samples = np.concatenate(layout.windows(samples))
    is_constant = _are_constant(samples)
    mean = samples.mean(axis=0)
    scale = np.where(is_constant, 1, samples.std(axis=0))
    normalised = np.where(is_constant, 0, (samples - mean) / scale)
    scales = TaskScales(
        action_size=findings.size,
        period=period,
        work_per_action=findings.work_per_action,
        mean=mean,
        scale=scale,
        projection=findings.size * _projection(normalised) * ~is_constant,
        stirred_moments=np.empty(0),
    )
    moments = _moments_in_replay(scales, layout, observations[:, _STIRRED], actions[:, _STIRRED])
    return replace(scales, stirred_moments=moments)


def _stirring_steps(batch: Batch) -> int:
    return int(np.clip(batch.setup.flow.episode_steps, *_STIRRING_STEPS))


def _stir(
    runner: Runner, size: float, period: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Run pairs of episodes from one start, without control and under smooth random actions.

    Returns:
        The observations and the actions of the first environments, as [step, environment, entry].
    """
    steps = _stirring_steps(runner.batch)
    pair_of_env = np.arange(runner.size) // 2
    seeds = np.array(runner.draw_seeds(rng))[pair_of_env].tolist()
    # Each actuator of each environment gets first-order noise, with a correlation time of its own.
    noise = np.zeros((runner.size, runner.batch.physics.num_actions))
    shortest, longest = np.log(_NOISE_PERIODS)
    correlation_steps = period * np.exp(rng.uniform(shortest, longest, noise.shape))
    kept_share = np.exp(-1 / correlation_steps)
    seen = []
    applied = []

    def act(observations: np.ndarray) -> np.ndarray:
        noise[:] = kept_share * noise + np.sqrt(1 - kept_share**2) * rng.normal(size=noise.shape)
        actions = np.zeros_like(noise)
        actions[_STIRRED] = (size / 2 * noise[_STIRRED]).clip(-size, size)
        seen.append(observations[:_KEPT_ENVS].astype(float))
        applied.append(actions[:_KEPT_ENVS])
        return actions

    costs = runner.costs(act, seeds, steps)
    changes = costs[_STIRRED] - costs[:-1:2]
    # After a failed step the changes are NaN, and the comparison is false.
    if np.abs(changes).max() <= _ROUND_OFF * np.abs(costs).max():
        raise InputError(
            f"The actions cannot move the cost: in {steps} random actions of up to {size:g}, it "
            "stayed as it is without control. Check the cost, and the actuators' places and limits."
        )
    return np.array(seen), np.array(applied)


def _moments_in_replay(
    scales: TaskScales, layout: AgentLayout, observations: np.ndarray, actions: np.ndarray
) -> np.ndarray:
    """Return the `moments_of` the features along recorded steps [step, environment, entry]."""
    memory = scales.memory(layout.agents, layout.outputs)
    state = memory.unflatten(np.zeros((observations.shape[1], memory.state_size)))
    moments = []
    for observation, action in zip(observations, actions, strict=True):
        by_agent = layout.windows(observation) if layout.windows else observation[:, None]
        sensors = ((by_agent - scales.mean) / scales.scale).clip(-SENSOR_CLIP, SENSOR_CLIP)
        features = memory.features(sensors, state)
        state = memory.next_state(state, features, action)
        moments.append(moments_of(with_one(features)))
    return np.mean(moments, axis=0)


def _are_constant(samples: np.ndarray) -> np.ndarray:
    """Return [entry] whether a column of `samples[sample, entry]` varies only by round-off."""
    sizes = np.abs(samples).max(axis=0)
    return np.ptp(samples, axis=0) <= _ROUND_OFF * sizes + _NEGLIGIBLE * sizes.max()


def _warn_of_constant_sensors(names: Sequence[str], is_constant: np.ndarray) -> None:
    constant_names = [name for name, constant in zip(names, is_constant, strict=True) if constant]
    if not constant_names:
        return
    listed = ", ".join(constant_names[:_NAMED_SENSORS])
    if len(constant_names) > _NAMED_SENSORS:
        listed += f" and {len(constant_names) - _NAMED_SENSORS} more"
    consequence = "The policy cannot use them."
    if is_constant.all():
        consequence = "There is no other sensor, so only open-loop control can be learnt."
    warnings.warn(
        f"These sensors are constant, with and without control: {listed}. {consequence}",
        stacklevel=1,
    )


def _projection(samples: np.ndarray) -> np.ndarray:
    """Return [channel, entry] the map from normalised samples to channels of up to their size."""
    entries = samples.shape[1]
    if entries <= _MOST_CHANNELS:
        return np.eye(entries)
    _, singular_values, components = svd(samples, full_matrices=False)
    deviations = singular_values[:_MOST_CHANNELS] / np.sqrt(len(samples))
    if not deviations[0]:
        return np.zeros((_MOST_CHANNELS, entries))
    # Weak components are raised halfway, on a logarithmic scale. Raising them all the way would
    # turn round-off into a signal.
    divisors = np.sqrt(deviations[0] * np.maximum(deviations, 1e-3 * deviations[0]))
    return components[:_MOST_CHANNELS] / divisors[:, None]
