"""All that is known of one built-in id.

The registry, the trainer, the evaluator, the benchmarks, the tests, the pictures and the manual's
tables all iterate over these records.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hydroenv.control.classical import Classical, Family
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """How a level appears on the page of results.

    Attributes:
        mesh, episodes: What its controllers are evaluated on.
        shown: The quantities to state beside the cost.
        published: What others have saved on such a task, with the source.
        methods: The methods of training that are run afresh, beside the controllers that ship.
    """

    mesh: str = "coarse"
    episodes: int = 10
    shown: Sequence[str] = ()
    published: str = ""
    methods: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class TaskRecord:
    """One built-in id.

    Attributes:
        id: Without the namespace, as in "CylinderRotary-v0".
        make_flow: Returns the flow with its task. It takes the keyword `level`.
        page: The name of its page, and of its picture, in docs/flows/.
        shipped_meshes: The meshes whose steady flow and attractor ship, at the default level.
        classical: By level, the best classical controller that was found.
        classical_family: Where `benchmarks.classical` searches for that controller.
        ppo: PPO's hyperparameters, from which those of the other methods derive. Without them,
            it trains as a user's flow does.
        changes_for_method: By method of training, hyperparameters that differ from its usual ones.
        training_sensors: What a trained policy observes, if not the flow's default sensors.
        benchmarks: By level, its rows on the page of results.
    """

    id: str
    make_flow: Callable[..., Flow]
    page: str
    shipped_meshes: Sequence[str] = ("coarse",)
    classical: Mapping[str, Classical] = field(default_factory=dict)
    classical_family: Family | None = None
    ppo: Hyperparameters | None = None
    changes_for_method: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    training_sensors: Sequence[str] | None = None
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)

    @property
    def source(self) -> str:
        """The flow's function as "module:name", which Gymnasium can write as JSON."""
        return f"{self.make_flow.__module__}:{self.make_flow.__name__}"
