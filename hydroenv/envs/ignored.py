"""The migration of stored keywords that their release ignored, and that are now refused."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from hydroenv.envs.task_keywords import reads_shared_probes
from hydroenv.flows.flow import Flow, longest_step


def once_ignored(keywords: Mapping[str, Any], flow: Flow) -> list[str]:
    """Return the names of the keywords that had no effect. Without them, the result is the same."""
    names = []
    if keywords.get("engine") == "firedrake" and keywords.get("num_threads") not in (None, 1):
        names.append("num_threads")
    max_dt = keywords.get("max_dt")
    if isinstance(max_dt, Real) and float(max_dt) > longest_step(flow):
        names.append("max_dt")
    observation = keywords.get("observation") or flow.observation
    if keywords.get("probes") is not None and not reads_shared_probes(observation):
        names.append("probes")
    return names
