"""What the one policy that a flow's agents share reads and sets."""

from typing import NamedTuple, Self

from hydroenv.simulation.batch import Batch
from hydroenv.tasks.windows import Windows


class AgentLayout(NamedTuple):
    """How a flow's sensors and actuators are shared out. A flow without agents is one agent.

    Attributes:
        windows: The part of the observation that each agent sees, or None without agents.
        agents: The number of agents in each flow.
        entries: The number of values that an agent observes.
        outputs: The number of actuators that an agent sets.
    """

    windows: Windows | None
    agents: int
    entries: int
    outputs: int

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """Return the layout of a batch's flow."""
        sensors = batch.simulations.first.sensors
        actuators = batch.physics.num_actions
        if not batch.setup.flow.agents:
            return cls(None, 1, len(sensors.names), actuators)
        agents, entries = sensors.windows.entries.shape
        return cls(sensors.windows, agents, entries, actuators // agents)
