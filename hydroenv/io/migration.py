"""Finding stored settings that an earlier release ignored, and that this release refuses."""

from hydroenv.config.config import Config
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.spec.flow import Flow, longest_step


def formerly_ignored_settings(config: Config, flow: Flow) -> list[str]:
    """Return the names of the settings that had no effect, and so can be dropped."""
    names = []
    if config.engine == "firedrake" and config.num_threads not in (None, 1):
        names.append("num_threads")
    if config.max_dt is not None and config.max_dt > longest_step(flow):
        names.append("max_dt")
    observation = config.observation or flow.observation
    if config.probes is not None and not reads_shared_probes(observation):
        names.append("probes")
    return names
