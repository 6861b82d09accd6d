"""What PPO and SAC can afford: the probing within the budget, and their samples within memory."""

from collections.abc import Callable
from dataclasses import replace

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import native_batch
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.machine import require_memory
from hydroenv.simulation.batch import Batch
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.agents import AgentLayout
from hydroenv.training.defaults import DERIVED, for_batch, for_scales, replayed_steps
from hydroenv.training.probing import TaskScales, most_probing_steps
from hydroenv.training.scaling import Scaling

# Each value of a sample is held before and after its step, and a save copies both.
_BYTES_PER_VALUE = 32


def plan_probing(
    env_id: str, config: Config, requested: Hyperparameters, spell: Callable[[str], str]
) -> tuple[Hyperparameters, list[str]]:
    """Decide on the probing, which must leave as many steps as it takes, and a whole rollout.

    Args:
        spell: The function that gives a setting's name as the user writes it.

    Returns:
        The hyperparameters, in which only those that follow from a probing are still `DERIVED`;
        and a note for the user if the budget is too small for the default probing.
    """
    hyperparameters = for_batch(requested)
    if hyperparameters.probing_envs == 1:
        raise InputError(f"{spell('probing_envs')} must be 0, or at least 2 to compare episodes.")
    batch = batch_of(native_batch(env_id, hyperparameters.probing_envs or 1, config))
    notes = []
    if hyperparameters.probing_envs:
        probing_steps = most_probing_steps(batch)
        shortest_rollout = 2 if requested.rollout_steps == DERIVED else requested.rollout_steps
        least = probing_steps + max(probing_steps, shortest_rollout * hyperparameters.num_envs)
        if hyperparameters.steps >= least:
            return hyperparameters, []
        reason = f"{spell('steps')} must be at least {least:,} to probe the task"
        if requested.probing_envs != DERIVED:
            raise InputError(f"{reason} with {batch.size} environments.")
        notes.append(f"probing: none, as {reason}")
    unprobed = replace(hyperparameters, probing_envs=0)
    return for_scales(unprobed, AgentLayout.of(batch).agents, scales=None), notes


def check_memory(
    batch: Batch, hyperparameters: Hyperparameters, method: str, spell: Callable[[str], str]
) -> None:
    """Refuse a training whose samples would not fit in memory."""
    _, agents, inputs, outputs = AgentLayout.of(batch)
    if hyperparameters.probing_envs:
        inputs = Scaling.of_probing(TaskScales.unknown(inputs, outputs), outputs).input_count
    observed = agents * inputs
    if method == "sac":
        stored_steps = replayed_steps(hyperparameters, observed)
        setting_to_lower = "episode_steps"
    else:
        stored_steps = for_scales(hyperparameters, agents, None).rollout_steps
        setting_to_lower = "rollout_steps"
    samples = stored_steps * hyperparameters.num_envs
    require_memory(
        samples * (observed + agents * outputs) * _BYTES_PER_VALUE,
        f"Keeping {samples:,} observations of {observed:,} values",
        f"lower {spell('num_envs')} or {spell(setting_to_lower)}, or use fewer sensors",
    )
