"""The one evaluator, which `evaluate`, `hydroenv train` and the page of results all use."""

from functools import partial

from hydroenv.config.config import Config
from hydroenv.control.laws import Steady
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.evaluation.result import Evaluation, compare_runs
from hydroenv.evaluation.runs import MakeController, Runs, TestEpisodes, run_episodes

no_control: MakeController = partial(Steady, action=0)


class Evaluator:
    """A batch that runs the same episodes with and without a controller, and compares them.

    The constructor checks the configuration, before anything is simulated.

    Args:
        batch_size: The number of episodes that run at once.
    """

    def __init__(self, id: str, config: Config, batch_size: int) -> None:
        self._id = find_spec(id).id
        self._config = config.also_reporting("power")  # The net saving needs the power.
        self._envs = native_batch(self._id, batch_size, self._config)
        self.batch = batch_of(self._envs)

    def uncontrolled(self, episodes: TestEpisodes) -> Runs:
        """Run the episodes with actions of zero."""
        return run_episodes(self._envs, no_control, episodes, "Without control")

    def controlled(
        self, episodes: TestEpisodes, make_controller: MakeController, is_batched: bool = True
    ) -> Runs:
        """Run the episodes under a controller, one at a time if it is not batched."""
        envs = self._envs if is_batched else native_batch(self._id, 1, self._config)
        return run_episodes(envs, make_controller, episodes, "With control")

    def compare(self, uncontrolled: Runs, controlled: Runs) -> Evaluation:
        """Return the means with and without control, and the savings."""
        setup = self.batch.setup
        objective = setup.task.objective.quantity
        quantity = self.batch.simulations.first.task.measured.quantities[objective]
        return compare_runs(
            self._id,
            setup.stored_keywords,
            objective,
            uncontrolled,
            controlled,
            power_weight=quantity.worth_of_power,
        )
