"""The record that describes one built-in id: its flow, controllers and benchmarks.

The registry, the evaluator, the benchmarks, the tests, the pictures and the manual's tables
all iterate over these records.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from hydroenv.control.classical import Classical, Family
from hydroenv.spec.flow import Flow

DEFAULT_BUDGET = 100_000
"""The simulated steps that a study gives each run on a task that states no other budget."""


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """The settings of one level's entry on the page of results.

    Attributes:
        shown: The quantities to state beside the cost.
        published: The saving that others have published for such a task, with its source.
    """

    shown: Sequence[str] = ()
    published: str = ""


@dataclass(frozen=True, kw_only=True)
class TaskRecord:
    """The description of one built-in id.

    Attributes:
        id: The id without its namespace, as in "CylinderRotary-v0".
        make_flow: The function that returns the flow with its task. It takes the keyword `level`.
        page: The name of the flow's page and picture in docs/flows/.
        levels: How the manual describes the three levels. By default, it gives their Reynolds
            numbers.
        shipped_meshes: The meshes whose steady flow and attractor ship, at the default level.
        scatter: The share of the baseline within which the mean cost of eight uncontrolled episodes
            lies. It is greater for a noisy or chaotic flow.
        classical: For each level, the best classical controller that was found.
        classical_family: The family in which `benchmarks.classical` searches for that controller.
        budget: The simulated steps that a study gives each run, at every level.
        benchmarks: For each level, its entry on the page of results.
    """

    id: str
    make_flow: Callable[..., Flow]
    page: str
    levels: tuple[str, str, str] | None = None
    shipped_meshes: Sequence[str] = ("coarse",)
    scatter: float = 0.01
    classical: Mapping[str, Classical] = field(default_factory=dict)
    classical_family: Family | None = None
    budget: int = DEFAULT_BUDGET
    benchmarks: Mapping[str, Benchmark] = field(default_factory=dict)

    @property
    def source(self) -> str:
        """The name of the flow's function as "module:name", which Gymnasium can write as JSON."""
        return f"{self.make_flow.__module__}:{self.make_flow.__name__}"
