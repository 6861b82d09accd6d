"""HydroGym 1.0 on one of our meshes, called as its users call it. To install it:

./run pip install --no-deps hydrogym==1.0.0 && ./run pip install huggingface_hub
"""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from hydroenv.fem.fields import Fields
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.threads import single_threaded_blas

import hydrogym.firedrake as hgym  # isort: skip

WARM_UP = 5  # Steps in which it compiles, and raises its scheme to full order.


def run(
    flow: str, file: Path, mesh: Triangulation, start: Fields, steps: int, dt: float | None = None
) -> tuple[float, np.ndarray]:
    """One of its flows from our fields, at its default step unless one is given: the seconds for
    each time unit, and each step's observation."""
    with TemporaryDirectory() as folder:
        shutil.copy(file, Path(folder) / "medium.msh")

        class OnOurMesh(getattr(hgym, flow)):
            MESH_DIR = folder

        dt = dt or OnOurMesh.DEFAULT_DT
        env = hgym.FlowEnv(
            {
                "flow": OnOurMesh,
                "flow_config": {"mesh": "medium", "use_HF_data_manager": False},
                "solver": hgym.SemiImplicitBDF,
                "solver_config": {"dt": dt},
            }
        )
    u, p = env.flow.q.subfunctions
    nearest, corners = KDTree(mesh.nodes).query, env.flow.mesh.coordinates
    nodes = fd.Function(env.flow.velocity_space).interpolate(corners)
    u.dat.data[:] = start["velocity"][nearest(nodes.dat.data_ro)[1]]
    p.dat.data[:] = start["pressure"][nearest(corners.dat.data_ro)[1]]
    env.solver.reset()

    idle = np.zeros(env.flow.num_inputs)
    with single_threaded_blas():
        for _ in range(WARM_UP):
            env.step(idle)
        started = time.perf_counter()
        observations = [env.step(idle)[0] for _ in range(steps)]
        seconds = time.perf_counter() - started
    if not np.abs(u.dat.data_ro).max() < 3:
        raise SystemExit("HydroGym diverged, so its time means nothing.")
    return seconds / (steps * dt), np.array(observations)
