"""Draw the pictures of the flows' pages: ./run python docs/pictures.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hydroenv.envs.registry import find_spec
from hydroenv.envs.single import FlowEnv
from hydroenv.fem.sampling import Points

PICTURES = {  # The flow, the range of x, and the vorticity of the strongest colour.
    "cylinder": ("CylinderJets", (-2, 15), 3),
    "channel": ("ChannelCylinderJets", (-2, 20), 5),
    "cavity": ("Cavity", (-1.2, 2.5), 25),
    "pinball": ("Pinball", (-3, 20), 2),
    "step": ("BackwardStep", (-2.5, 14), 6),
}


def draw(name: str, extent: tuple[float, float], strongest: float, path: Path) -> None:
    """The developed flow's vorticity, with its actuators, shear sensor and probes."""
    env = FlowEnv(**find_spec(name).kwargs, observation="velocity")
    env.reset(seed=0)
    problem, (fields,) = env._driver.problem, env.get_state().fields
    mesh = problem.mesh
    vorticity = Points(mesh, mesh.nodes).vorticity() @ fields.velocity[0].ravel()

    figure = Figure(figsize=(9, 5))
    axes = figure.subplots(subplot_kw={"aspect": 1, "facecolor": "0.75", "xlim": extent})
    levels = np.linspace(-strongest, strongest, 32)
    axes.tricontourf(*mesh.nodes.T, mesh.quarters, vorticity, levels, cmap="RdBu_r", extend="both")
    moved = np.abs(problem.profiles).sum(axis=(0, 2)) > 1e-9
    axes.plot(*mesh.nodes[moved].T, ".", color="limegreen", markersize=3, label="actuator")
    if problem.readings.energy:
        sensor = mesh.nodes[mesh.facets[problem.sensed].ravel()]
        axes.plot(*sensor.T, ".", color="orange", markersize=4, label="shear sensor")
    axes.plot(*env._driver.settings.probes.T, "k.", markersize=2, label="probes")
    axes.set_ylim(max(mesh.nodes[:, 1].min(), -4), min(mesh.nodes[:, 1].max(), 4))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, markerscale=2)
    figure.savefig(path, dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    for page, picture in PICTURES.items():
        draw(*picture, Path(__file__).parent / "flows" / f"{page}.png")
