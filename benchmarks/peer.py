"""HydroGym 1.0 on one of our meshes, called as its users call it."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

import hydroenv  # noqa: F401
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.firedrake import fd

import hydrogym.firedrake as hgym  # isort: skip

WARM_UP = 5  # Steps in which it compiles, and raises its scheme to full order.


def seconds_per_time_unit(mesh: str, steps: int) -> tuple[float, float]:
    """The cost of its rotary cylinder at its defaults, from our developed flow; and its drag."""
    ours = FlowEnv("CylinderRotary", mesh=mesh)
    ours.reset(seed=0)
    with TemporaryDirectory() as folder:
        shutil.copy(ours._driver.settings.mesh, Path(folder) / "medium.msh")

        class OnOurMesh(hgym.RotaryCylinder):
            MESH_DIR = folder

        dt = OnOurMesh.DEFAULT_DT
        env = hgym.FlowEnv(
            {
                "flow": OnOurMesh,
                "flow_config": {"mesh": "medium", "Re": 100, "use_HF_data_manager": False},
                "solver": hgym.SemiImplicitBDF,
                "solver_config": {"dt": dt},
            }
        )
    _copy_flow(ours, env.flow)
    env.solver.reset()

    for _ in range(WARM_UP):
        env.step(np.zeros(1))
    start = time.perf_counter()
    for _ in range(steps):
        env.step(np.zeros(1))
    seconds = time.perf_counter() - start
    _, drag = env.flow.compute_forces()
    return seconds / (steps * dt), drag


def _copy_flow(ours: FlowEnv, flow: hgym.FlowConfig) -> None:
    (fields,) = ours.get_state().fields
    nearest = KDTree(ours._driver.problem.mesh.nodes).query
    u, p = flow.q.subfunctions
    nodes = fd.Function(flow.velocity_space).interpolate(flow.mesh.coordinates)
    u.dat.data[:] = fields.velocity[0][nearest(nodes.dat.data_ro)[1]]
    p.dat.data[:] = fields.pressure[nearest(flow.mesh.coordinates.dat.data_ro)[1]]
