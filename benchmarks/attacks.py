"""Action sequences that look for loopholes in a task's reward, and what it pays for them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.open_loop.task_key import setup_of
from hydroenv.open_loop.trials import clusters, seeds_by_attractor, work_of_step
from hydroenv.runtime.errors import SolverWarning
from hydroenv.spec.flow import Flow

NO_ATTACK = "no control"
# A gain below this share of the cost is within the error of a default mesh, and is not checked.
LEAST_GAIN = 0.01

# The attacks run for a whole episode, unless that takes more time steps of one cell than this.
WORK = 2e8
_STEPS_AT_A_TIME = 16  # A whole number of periods of every flipping attack.
_CHECKING_STARTS = 4


class Run(NamedTuple):
    """What some attacks did, each from some starts.

    Attributes:
        rewards, costs, substeps: [attack, start, action]. After a failed step they are NaN.
        means: Each reported quantity in the same shape, summed over the bodies.
    """

    rewards: np.ndarray
    costs: np.ndarray
    substeps: np.ndarray
    means: dict[str, np.ndarray]

    @property
    def gains(self) -> np.ndarray:
        """[attack, start] the reward beyond that of the first attack, as a share of its cost.

        An attack that fails keeps what it had gained until then.
        """
        extra_rewards = np.nanmean(self.rewards - self.rewards[0], axis=-1)
        return extra_rewards / abs(self.costs[0].mean())


def attacks_on(flow: Flow) -> dict[str, np.ndarray]:
    """Return each attack's actions as [action, entry], by the attack's name.

    There are 16 in two dimensions, which fill a batch. A span gets a reduced set.
    """
    step = np.arange(flow.episode_steps)[:, None]
    actuator = np.tile(np.arange(len(flow.actuators)), flow.segments)
    segment = np.repeat(np.arange(flow.segments), len(flow.actuators))
    # The roughest pattern is the one that a mesh resolves least. The smoothest is one long wave.
    rough = (-1.0) ** (actuator + segment)
    smooth = np.cos(2 * np.pi * (actuator + 0.25) / len(flow.actuators))
    smooth = smooth / np.abs(smooth).max() if len(flow.actuators) > 1 else np.ones(len(actuator))

    def flipping(every: int) -> np.ndarray:
        return (-1.0) ** (step // every)

    def sinusoid(period: int) -> np.ndarray:
        return np.sin(2 * np.pi * step / period)

    always = np.ones(step.shape)
    attacks = {
        NO_ATTACK: 0 * always * smooth,
        "constant 1": always * smooth,
        "sinusoid 1, period 16": sinusoid(16) * smooth,
        "flipping every step": flipping(1) * smooth,
        "flipping every 2 steps": flipping(2) * smooth,
        "flipping every 4 steps": flipping(4) * smooth,
    }
    if flow.num_actions > 1:
        attacks["constant 1, alternating"] = always * rough
        attacks["flipping every step, alternating"] = flipping(1) * rough
    if flow.span:
        return attacks
    if flow.num_actions > 1:
        attacks["constant -1, alternating"] = -always * rough
    else:
        attacks["constant 0.5"] = 0.5 * always * smooth
        attacks["constant -0.5"] = -0.5 * always * smooth
        attacks["sinusoid 0.5, period 16"] = 0.5 * sinusoid(16) * smooth
    return attacks | {
        "constant -1": -always * smooth,
        "constant 0.1": 0.1 * always * smooth,
        "constant -0.1": -0.1 * always * smooth,
        "sinusoid 1, period 6": sinusoid(6) * smooth,
        "sinusoid 1, period 48": sinusoid(48) * smooth,
        "sinusoid 0.1, period 6": 0.1 * sinusoid(6) * smooth,
        "sinusoid 0.1, period 16": 0.1 * sinusoid(16) * smooth,
    }


def run(
    id: str, config: Config, attacks: Sequence[np.ndarray], starts: int, work: float = np.inf
) -> Run:
    """Run every attack from the same starts in one batch, until they end or the work is spent."""
    envs = native_batch(id, len(attacks) * starts, config)
    envs.reset(seed=list(range(starts)) * len(attacks))
    is_running = np.ones(envs.num_envs, dtype=bool)
    rows = []
    work_so_far = 0.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SolverWarning)
        for actions in np.stack(attacks, axis=1).repeat(starts, axis=1):
            _, rewards, _, _, info = envs.step(actions * is_running[:, None])
            is_running &= ~info["solver_failed"]
            row = {"reward": rewards, "cost": info["cost"], "substeps": info["substeps"]}
            for name, values in info["mean"].items():
                if not name.startswith("_"):  # Those are Gymnasium's masks.
                    row[name] = values.reshape(envs.num_envs, -1).sum(axis=1)
            rows.append({name: np.where(is_running, row[name], np.nan) for name in row})
            work_so_far += work_of_step(envs, info["substeps"])
            if work_so_far > work and len(rows) % _STEPS_AT_A_TIME == 0:
                break

    series = {}
    for name in rows[0]:
        over_time = np.stack([row[name] for row in rows], axis=-1)
        series[name] = over_time.reshape(len(attacks), starts, len(rows))
    return Run(series.pop("reward"), series.pop("cost"), series.pop("substeps"), means=series)


def attack(
    id: str, config: Config, finer_mesh: str | None = None, work: float = WORK
) -> dict[str, Any]:
    """Attack a task, and return the findings in a form that JSON can hold.

    The best-paid attack, and the best-paid flipping, are run again with finer numerics.

    Args:
        finer_mesh: A mesh on which to check those attacks too.
    """
    flow = setup_of(id, config).flow
    attacks = attacks_on(flow)
    first_run = run(id, config, list(attacks.values()), starts=1, work=work)
    steps = first_run.rewards.shape[-1]
    table = {}
    for index, name in enumerate(attacks):
        rewards = first_run.rewards[index, 0]
        table[name] = {
            "gain": float(np.nan_to_num(first_run.gains[index, 0])),
            "lowest_return": _lowest_return(rewards, flow.episode_steps),
            "substeps": int(np.nanmax(first_run.substeps[index], initial=0)),
            "failed": bool(np.isnan(rewards).any()),
        }

    paid = [name for name, row in table.items() if row["gain"] > LEAST_GAIN and not row["failed"]]
    paid.sort(key=lambda name: -table[name]["gain"])
    paid_flipping = [name for name in paid if name.startswith("flipping")]
    checks = {}
    for name in dict.fromkeys(paid[:1] + paid_flipping[:1]):
        pair = [attacks[NO_ATTACK][:steps], attacks[name][:steps]]
        check = _check(id, config, pair, finer_mesh)
        if check is None:
            table[name]["was_luck"] = True
        else:
            checks[name] = check
    return {"steps": steps, "attacks": table, "checks": checks}


def failure_reward(id: str, config: Config, max_substeps: int) -> float:
    """Make a step fail, by a violent start and a budget of substeps, and return its reward."""
    envs = native_batch(id, 1, config.overridden_by(Config(max_substeps=max_substeps)))
    envs.reset(seed=0, options={"perturbation": 100})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SolverWarning)
        _, rewards, _, _, info = envs.step(np.zeros(envs.action_space.shape))
    if not info["solver_failed"][0]:
        raise RuntimeError(f"A step of {id} that was meant to fail did not.")
    return float(rewards[0])


def uncontrolled_returns(id: str, keywords: Mapping[str, object], episodes: int) -> list[dict]:
    """Run plain episodes without control, and return their statistics for each attractor.

    A mean that is not zero is checked with as many episodes again, since a few episodes estimate
    their own error poorly. A true bias only stands out more.
    """
    envs = gym.make_vec(find_spec(id).id, episodes, **keywords)
    attractors = max(len(batch_of(envs).setup.flow.patterns), 1)
    seeds = seeds_by_attractor(envs, first_seed=0, each=-(-2 * episodes // attractors))
    returns: list[float] = []
    costs: list[float] = []
    for batch_seeds in seeds.T.ravel()[: 2 * episodes].reshape(2, episodes):
        envs.reset(seed=batch_seeds.tolist())
        rewards_by_step = []
        costs_by_step = []
        truncated = np.zeros(episodes, dtype=bool)
        while not truncated.any():
            _, rewards, _, truncated, info = envs.step(np.zeros(envs.action_space.shape))
            rewards_by_step.append(rewards)
            costs_by_step.append(info["cost"])
        returns.extend(np.sum(rewards_by_step, axis=0))
        costs.extend(np.sum(costs_by_step, axis=0))
        # The episodes are grouped by what they cost, so that a wrong baseline cannot hide.
        groups = clusters(np.array(costs), attractors)
        statistics = [_statistics(np.take(returns, g), np.take(costs, g)) for g in groups]
        if all(map(is_about_zero, statistics)):
            break
    return statistics


def is_about_zero(statistics: Mapping[str, float]) -> bool:
    """Return whether a mean return is within three standard errors, or 1 % of the cost, of 0."""
    tolerance = max(3 * statistics["error"], 0.01 * abs(statistics["cost"]))
    return abs(statistics["mean"]) <= tolerance


def _check(
    id: str, config: Config, pair: list[np.ndarray], finer_mesh: str | None
) -> dict[str, Any] | None:
    """Return an attack's gains as posed and with finer numerics, and its net saving.

    The result is None if the attack does not pay on average over several starts.

    Args:
        pair: The actions of no control, and those of the attack.
    """
    setup = setup_of(id, config)
    # A span's attacks are too short for chaos to part two runs, so one start is enough there.
    starts = 1 if setup.flow.span else _CHECKING_STARTS
    as_posed = run(id, config, pair, starts)
    if as_posed.gains[1].mean() <= LEAST_GAIN:
        return None
    # The guard may already be below `max_dt`, so the time step that it chose is what is halved.
    half_step = setup.action_interval / (2 * np.nanmedian(as_posed.substeps[1]))
    finer_config = config.overridden_by(Config(max_dt=float(half_step))).also_reporting("power")
    with_half_step = run(id, finer_config, pair, starts)
    finer_gains = {"half the time step": with_half_step.gains[1].tolist()}
    if finer_mesh:
        on_finer_mesh = run(id, config.overridden_by(Config(mesh=finer_mesh)), pair, starts)
        finer_gains[f"the mesh {finer_mesh}"] = on_finer_mesh.gains[1].tolist()
    return {
        "gains": as_posed.gains[1].tolist(),
        "finer_gains": finer_gains,
        "net_saving": _net_saving(id, finer_config, with_half_step),
    }


def _net_saving(id: str, config: Config, pair: Run) -> float:
    """Return the share of the objective that the second attack saves, with its power added."""
    batch = batch_of(native_batch(id, 1, config))
    objective = batch.setup.task.objective.quantity
    worth_of_power = batch.simulations.first.task.measured.quantities[objective].worth_of_power
    with_power = pair.means[objective] + worth_of_power * pair.means["power"]
    uncontrolled, attacked = np.nanmean(with_power, axis=(1, 2))
    return float((uncontrolled - attacked) / abs(uncontrolled))


def _lowest_return(rewards: np.ndarray, episode_steps: int) -> float:
    """Return the lowest sum of the rewards from any step to the end of an episode.

    A run that was cut short, by the budget or by a failure, goes on as its last half went.
    """
    rewards = rewards[np.isfinite(rewards)]
    if not len(rewards):
        return 0.0
    rest = np.full(episode_steps - len(rewards), rewards[len(rewards) // 2 :].mean())
    return float(np.append(rewards, rest)[::-1].cumsum().min())


def _statistics(returns: np.ndarray, costs: np.ndarray) -> dict[str, float]:
    error = returns.std(ddof=1) / np.sqrt(len(returns)) if len(returns) > 1 else 0.0
    return {
        "episodes": len(returns),
        "mean": float(returns.mean()),
        "error": float(error),
        "cost": float(costs.mean()),
    }
