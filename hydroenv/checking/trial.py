"""One version of a case: on its own mesh or another, with its own time step or a shorter one."""

from typing import NamedTuple

from hydroenv.checking.averages import Average, flow_averages, is_undersampled, saving_averages
from hydroenv.config.config import Config
from hydroenv.evaluation.candidate import Candidate, no_control
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.runs import Runs, TestEpisodes
from hydroenv.runtime.errors import SolverError
from hydroenv.simulation.resolution import roughness_limit, roughness_of


class Outcome(NamedTuple):
    """What a trial measured.

    Attributes:
        averages: The results by name.
        cells: The number of the mesh's cells.
        dt: The mean time step, in the user's units.
        roughness: The estimated relative error of the uncontrolled flow's gradients.
        is_resolved: Whether the roughness is within its limit.
        undersampled: The signals whose oscillation is too fast for one sample in each action.
    """

    averages: dict[str, Average]
    cells: int
    dt: float
    roughness: float
    is_resolved: bool
    undersampled: list[str]

    def value(self, name: str) -> float:
        """Return a result, or NaN if this trial has none of that name."""
        return self.averages[name].value if name in self.averages else float("nan")


class Trial:
    """A batch of one version of a case. The constructor makes the mesh, and simulates nothing.

    Args:
        title: What sets this version apart, such as "refine=1.5".
    """

    def __init__(self, title: str, id: str, config: Config, episodes: int) -> None:
        self.title = title
        self.evaluator = Evaluator(id, config, batch_size=episodes)
        self.setup = self.evaluator.batch.setup
        self.physics = self.evaluator.batch.physics
        self.cells = len(self.physics.mesh.cells)

    def run(self, episodes: TestEpisodes, candidate: Candidate) -> Outcome:
        """Spin the flow up, run the episodes, and return the results of their last half.

        Raises:
            SolverError: If the flow diverges, or if an episode fails.
        """
        window = range(episodes.steps // 2, episodes.steps)
        scaled_interval = self.setup.scaled_action_interval
        quantities = self.evaluator.batch.simulations.first.task.measured.quantities
        units = {name: quantity.unit for name, quantity in quantities.items()}
        if candidate.make_controller is no_control:
            uncontrolled = self._completed(self.evaluator.uncontrolled(episodes))
            runs = uncontrolled
            averages = flow_averages(runs, window, scaled_interval, units)
            averages.pop("power", None)
        else:
            runs = self._completed(self.evaluator.controlled(episodes, candidate))
            uncontrolled = self._completed(self.evaluator.uncontrolled(episodes))
            averages = flow_averages(runs, window, scaled_interval, units)
            averages |= saving_averages(uncontrolled, runs, window, self.evaluator.episode_steps)
        roughness = roughness_of(self.setup.flow, self.physics, uncontrolled.last_fields).share
        return Outcome(
            averages=averages,
            cells=self.cells,
            dt=float(self.setup.action_interval / runs.substeps[:, window].mean()),
            roughness=roughness,
            is_resolved=roughness <= roughness_limit(self.setup.flow),
            undersampled=[
                name for name in runs.signals if is_undersampled(runs, name, window, units[name])
            ],
        )

    def _completed(self, runs: Runs) -> Runs:
        """Return runs in which no step failed."""
        if runs.failed.any():
            raise SolverError(
                f"In the run '{self.title}', a step ran out of substeps after "
                f"{runs.completed.min()} actions, so the results have no error bar: use a finer "
                "mesh, or raise max_substeps."
            )
        return runs
