"""Make the solutions that ship with the package: ./run python -m hydroenv.starts.ship

A file that is up to date is left alone, since git stores every version of a binary file for good.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from numpy.typing import ArrayLike

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.flows.levels import FORMER_COARSE
from hydroenv.flows.registry import RECORDS
from hydroenv.flows.turbulence import MINIMAL_BOX, TURBULENT_CHANNEL
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.runtime.solutions import SHIPPED, find_solution, ship_solution, shipped_file
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.spec.flow import Flow, action_interval_of
from hydroenv.spec.objective import objective_of
from hydroenv.starts.attractor import (
    Attractor,
    attractor_name,
    attractor_solution,
    split_by_pattern,
)
from hydroenv.starts.catalogue import Starts
from hydroenv.starts.further_history import further_history_name, further_history_solution
from hydroenv.starts.steady import steady_flow, steady_name, steady_solution
from hydroenv.starts.volume import Volume, volume_name, volume_solution

Recipe = tuple[str, Callable[[], Mapping[str, ArrayLike]]]
"""A solution's name, and the function that makes it."""


def recipes() -> Iterator[Recipe]:
    """Yield every solution that ships. A name may depend on the solutions before it."""
    for record in RECORDS:
        flow = record.make_flow()
        for mesh in record.shipped_meshes:
            yield from recipes_on(flow, mesh)
        yield from disturbed_recipes(flow)
    for flow in former_flows():
        yield from recipes_on(flow, FORMER_COARSE)


def former_flows() -> list[Flow]:
    """Return the flows of release 0.1 at the default level, from which stored runs start."""
    flows = [record.make_flow() for record in RECORDS if record is not TURBULENT_CHANNEL]
    return [*flows, TURBULENT_CHANNEL.make_flow(box=MINIMAL_BOX)]


def recipes_on(flow: Flow, mesh: str) -> Iterator[Recipe]:
    """Yield the solutions of each of a flow's attractors on one mesh."""
    for physics in split_by_pattern(Physics.of(flow, flow.meshes[mesh])):
        yield from _recipes_of(flow, physics)


def disturbed_recipes(flow: Flow) -> Iterator[Recipe]:
    """Yield the episodes that give a flow with disturbances its baseline, on the coarse mesh."""
    if not flow.disturbances:
        return
    physics = Physics.of(flow, flow.meshes["coarse"])
    duration = flow.episode_steps * action_interval_of(flow)
    starts = Starts(physics, spin_up=True)
    for episodes in starts.disturbed_episodes(duration, _further_readouts(flow, physics)).values():
        yield episodes.name, episodes.solution


def _recipes_of(flow: Flow, physics: Physics) -> Iterator[Recipe]:
    """Yield a flow's steady solution and attractor, and any ensemble and further history."""
    yield steady_name(physics.section), partial(steady_solution, physics.section)
    attractor: Attractor | Volume
    if physics.span:
        yield volume_name(physics), partial(volume_solution, physics)
        attractor = Volume(physics)
    else:
        yield attractor_name(physics), partial(attractor_solution, physics)
        attractor = Attractor(physics)
        if not attractor.is_periodic:
            yield attractor.ensemble_name, attractor.ensemble_solution

    further = _further_readouts(flow, physics)
    if further:
        name = further_history_name(attractor, further)
        yield name, partial(further_history_solution, attractor, further)


def _further_readouts(flow: Flow, physics: Physics) -> dict[str, Readout]:
    """Return the readouts of the flow's own task that a spin-up does not store."""
    site = Site(flow, physics, lambda: steady_flow(physics.section)["velocity"])
    cost_terms = flow.cost if isinstance(flow.cost, Mapping) else ()
    quantities = [objective_of(flow).quantity, *cost_terms]
    return Measurements(site, quantities).further_readouts


def ship() -> None:
    """Write the shipped solutions that are missing, and delete the outdated files."""
    current_files = set()
    for name, make in recipes():
        path = shipped_file(name)
        current_files.add(path)
        if not path.exists():
            ship_solution(name, find_solution(name, make))
    for outdated in set(SHIPPED.iterdir()) - current_files:
        outdated.unlink()


if __name__ == "__main__":
    with single_threaded_blas():
        ship()
