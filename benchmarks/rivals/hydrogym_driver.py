"""HydroGym 1.0 on one of our meshes and from our developed flow, called as its users call it.

Run as a module, this is a driver for the cylinder. `catalogue.py` says how to install HydroGym.
"""

import argparse
import shutil
import time
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from benchmarks.rivals.flows import CYLINDER
from benchmarks.rivals.process import serve
from benchmarks.timing import started
from hydroenv.envs.base import batch_of
from hydroenv.fem.fields import Fields
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.threads import single_threaded_blas

import hydrogym.firedrake as hgym  # isort: skip

WARM_UP = 5  # Steps in which it compiles, and raises its scheme to full order.
MAX_SPEED = 3  # No flow here is this fast, unless it has diverged.


class HydroGymFlow:
    """One of HydroGym's flows, without control.

    Args:
        name: The flow's class in HydroGym.
        file: The mesh's Gmsh file.
        mesh: The same mesh, as hydroenv has read it.
        start: hydroenv's fields on that mesh.
        dt: The time step. By default, it is HydroGym's own for this flow.
    """

    def __init__(
        self, name: str, file: Path, mesh: Triangulation, start: Fields, dt: float | None = None
    ) -> None:
        with TemporaryDirectory() as folder:
            shutil.copy(file, Path(folder) / "medium.msh")

            class OnOurMesh(getattr(hgym, name)):
                MESH_DIR = folder

            self.dt = dt or OnOurMesh.DEFAULT_DT
            self._env = hgym.FlowEnv(
                {
                    "flow": OnOurMesh,
                    "flow_config": {"mesh": "medium", "use_HF_data_manager": False},
                    "solver": hgym.SemiImplicitBDF,
                    "solver_config": {"dt": self.dt},
                }
            )
        self.cell_count = len(mesh.cells)
        self._idle = np.zeros(self._env.flow.num_inputs)
        self._set_fields(mesh, start)
        for _ in range(WARM_UP):
            self.step()

    def step(self) -> np.ndarray:
        """Take one time step, and return its observation."""
        observation, *_ = self._env.step(self._idle)
        return observation

    def seconds_per_time_unit(self, step_count: int) -> float:
        """Time some steps, on one thread."""
        with single_threaded_blas():
            start = time.perf_counter()
            for _ in range(step_count):
                self.step()
            seconds = time.perf_counter() - start
        velocity, _ = self._env.flow.q.subfunctions
        if not np.abs(velocity.dat.data_ro).max() < MAX_SPEED:
            raise SystemExit("HydroGym diverged, so its time means nothing.")
        return seconds / (step_count * self.dt)

    def _set_fields(self, mesh: Triangulation, start: Fields) -> None:
        """Copy our fields to HydroGym, which numbers the same nodes in another order."""
        flow = self._env.flow
        vertices = flow.mesh.coordinates
        nodes = fd.Function(flow.velocity_space).interpolate(vertices)
        our_nodes = KDTree(mesh.nodes)
        _, node_indices = our_nodes.query(nodes.dat.data_ro)
        _, vertex_indices = our_nodes.query(vertices.dat.data_ro)
        velocity, pressure = flow.q.subfunctions
        velocity.dat.data[:] = start["velocity"][node_indices]
        pressure.dat.data[:] = start["pressure"][vertex_indices]
        self._env.solver.reset()


def from_developed_flow(id: str, name: str, mesh: str, dt: float | None = None) -> HydroGymFlow:
    """Return HydroGym's flow `name`, on a mesh of our `id` and from that id's developed flow."""
    batch = batch_of(started(id, mesh=mesh, precision="double"))
    start = batch.latest.state.fields[0]
    return HydroGymFlow(name, batch.setup.mesh.source, batch.physics.mesh, start, dt)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mesh", required=True, help="the name of one of our meshes")
    parser.add_argument("--steps", type=int, required=True, help="in each time unit")
    options = parser.parse_args()
    flow = from_developed_flow(CYLINDER.id, "RotaryCylinder", options.mesh, 1 / options.steps)

    def step() -> list[float]:
        lift, drag = flow.step()
        return [drag, lift]

    resolution = f"`{options.mesh}`, {flow.cell_count:,} cells, dt 1/{options.steps}"
    serve(f"HydroGym {version('hydrogym')}", resolution, flow.dt, step)


if __name__ == "__main__":
    main()
