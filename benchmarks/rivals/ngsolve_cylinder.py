"""The open cylinder at Re 100 in NGSolve. This script needs only NGSolve and NumPy.

The elements are Taylor-Hood. The scheme is BDF2, with the convection of the extrapolated velocity
explicit, so that one factorisation serves all steps. The forces come from the residual.

After its spin-up, the script prints one line of JSON that describes the resolution. It then reads
durations from its input, one on each line. It advances the flow by each, and prints one line of
JSON with the processor seconds and with the drag and lift coefficients of every time step:

    echo 20 | python ngsolve_cylinder.py --order 4 --steps 40 --wall-edges 8 \\
        --wake-size 0.7 --wake 1 3 1.6
"""

import argparse
import json
import sys
import time

import ngsolve as ng
import numpy as np
from netgen import occ
from ngsolve.comp import IntegrationRuleSpace

VISCOSITY = 1 / 100
RADIUS = 0.5
OVERSHOOT = 6  # The first time units, in which the flow is faster and needs shorter steps.
SPIN_UP = 60
PRESSURE_SHIFT = 1e-10  # On the pressure's diagonal, since the factorisation does not pivot.


def make_mesh(options: argparse.Namespace) -> ng.Mesh:
    """Return a mesh of [-5, 15] x [-5, 5] around a cylinder of diameter 1 at the origin."""
    box = occ.MoveTo(-5, -5).Rectangle(20, 10).Face()
    box.edges.name = "sides"
    box.edges.Min(occ.X).name = "inlet"
    box.edges.Max(occ.X).name = "outlet"
    disc = occ.Circle((0, 0), RADIUS).Face()
    disc.edges.name = "cylinder"
    disc.edges.maxh = 2 * np.pi * RADIUS / options.wall_edges
    start, end, width = options.wake
    wake = occ.MoveTo(start, -width / 2).Rectangle(end - start, width).Face()
    wake.maxh = options.wake_size
    geometry = occ.OCCGeometry(occ.Glue([box - wake - disc, wake - disc]), dim=2)
    cells = geometry.GenerateMesh(
        maxh=options.far_size, grading=options.grading, curvaturesafety=0.5
    )

    if options.wall == "equal-area":
        points = cells.Coordinates()
        on_wall = np.isclose(np.hypot(*points.T), RADIUS)
        angle = 2 * np.pi / on_wall.sum()
        points[on_wall] *= np.sqrt(angle / np.sin(angle))
    mesh = ng.Mesh(cells)
    if options.wall == "curved":
        mesh.Curve(options.order)
    return mesh


class Convection:
    """The convection term, from dense products at the quadrature points.

    A `geom_free` operator applies the matrix of one cell to all cells, which is fast. Each cell's
    own geometry then enters through a metric, which the same operators give for the field (x, y).
    """

    def __init__(self, space: ng.FESpace, order: int) -> None:
        points = IntegrationRuleSpace(space.mesh, order=max(order - 1, 2))
        dx = ng.dx(intrules=points.GetIntegrationRules())
        u, _ = space.TrialFunction()

        def to_points(expression: ng.CoefficientFunction) -> ng.BaseMatrix:
            values = points**expression.dim
            form = ng.BilinearForm(trialspace=space, testspace=values, geom_free=True)
            form += expression.Reshape((expression.dim,)) * values.TestFunction() * dx
            return form.Assemble().mat

        self._to_velocity = to_points(u)
        self._to_gradient = to_points(ng.grad(u))
        self._integrate = self._to_velocity.T
        self._velocity = self._to_velocity.CreateColVector()
        self._gradient = self._to_gradient.CreateColVector()
        self._product = self._to_velocity.CreateColVector()
        self._velocity_array = self._velocity.FV().NumPy().reshape(2, -1)
        self._gradient_array = self._gradient.FV().NumPy().reshape(2, 2, -1)
        self._product_array = self._product.FV().NumPy().reshape(2, -1)

        probe = ng.GridFunction(space)
        probe.components[0].Set(ng.CF((1, 1)))
        self._to_velocity.Mult(probe.vec, self._velocity)
        shared_weights = self._velocity_array[0]
        probe.components[0].Set(ng.CF((ng.x, ng.y)))
        self._to_gradient.Mult(probe.vec, self._gradient)
        inverse_jacobians = np.linalg.inv(self._gradient_array.transpose(2, 0, 1))
        weights = ng.LinearForm(points.TestFunction() * dx).Assemble()
        scale = weights.vec.FV().NumPy() / shared_weights**2
        self._metric = np.ascontiguousarray(inverse_jacobians.transpose(1, 2, 0) * scale)

    def subtract(self, fields: ng.BaseVector, load: ng.BaseVector) -> None:
        """Subtract the convection of the velocity in `fields` from `load`."""
        self._to_velocity.Mult(fields, self._velocity)
        self._to_gradient.Mult(fields, self._gradient)
        transport = np.einsum("ijq,jq->iq", self._metric, self._velocity_array)
        np.einsum("ijq,jq->iq", self._gradient_array, transport, out=self._product_array)
        self._integrate.MultAdd(-1.0, self._product, load)


class Cylinder:
    """The flow, which starts from a uniform stream with a vortex behind the cylinder."""

    def __init__(self, mesh: ng.Mesh, order: int, dt: float) -> None:
        velocities = ng.VectorH1(
            mesh, order=order, dirichletx="inlet|cylinder", dirichlety="inlet|cylinder|sides"
        )
        space = velocities * ng.H1(mesh, order=order - 1)
        (u, p), (v, q) = space.TnT()
        stokes = 1.5 / dt * u * v + VISCOSITY * ng.InnerProduct(ng.grad(u), ng.grad(v))
        stokes += -ng.div(u) * q - ng.div(v) * p - PRESSURE_SHIFT * p * q
        self._stokes = ng.BilinearForm(stokes * ng.dx, condense=True).Assemble()
        self._inverse = self._stokes.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky")
        self._mass = ng.BilinearForm(u * v / dt * ng.dx, delete_zero_elements=1e-14).Assemble().mat
        self._convection = Convection(space, order)

        def on_boundary(name: str, velocity: tuple[float, float]) -> ng.BaseVector:
            function = ng.GridFunction(space)
            function.components[0].Set(ng.CF(velocity), definedon=mesh.Boundaries(name))
            return function.vec

        def times_stokes(fields: ng.BaseVector) -> np.ndarray:
            return (self._stokes.mat * fields).Evaluate().FV().NumPy().copy()

        inflow = on_boundary("inlet", (1, 0))
        self._inflow = inflow.FV().NumPy().copy()
        self._inflow_load = times_stokes(inflow)
        # A force coefficient is the residual, tested with twice a unit vector on the wall.
        tests = [on_boundary("cylinder", (2, 0)), on_boundary("cylinder", (0, 2))]
        self._force_of_load = np.array([test.FV().NumPy() for test in tests])
        self._force_of_fields = np.array([times_stokes(test) for test in tests])

        start = ng.GridFunction(space)
        vortex = ng.CF((-ng.y, ng.x - 1.5)) * ng.exp(-((ng.x - 1.5) ** 2) - ng.y**2)
        at_rest_on_wall = 1 - ng.exp(RADIUS**2 - ng.x**2 - ng.y**2)
        start.components[0].Set(at_rest_on_wall * (ng.CF((1, 0)) + vortex))
        self._fields = start.vec
        self._load = start.vec.CreateVector()
        self._work = start.vec.CreateVector()
        self._fields_array = self._fields.FV().NumPy()
        self._load_array = self._load.FV().NumPy()
        self._work_array = self._work.FV().NumPy()
        self._previous = self._fields_array.copy()

    def start_from(self, other: "Cylinder") -> None:
        """Take the fields of a flow on the same mesh."""
        self._fields_array[:] = other._fields_array
        self._previous[:] = other._fields_array

    def run(self, step_count: int) -> list[np.ndarray]:
        """Take some time steps, and return each one's drag and lift coefficients."""
        history = []
        for _ in range(step_count):
            forces = self._step()
            if not abs(forces[0]) < 1e4:
                raise SystemExit("NGSolve's flow diverged: give it more --steps, or a finer mesh.")
            history.append(forces)
        return history

    def _step(self) -> np.ndarray:
        """Take one time step, and return the drag and lift coefficients."""
        fields = self._fields_array
        self._work_array[:] = 2 * fields - 0.5 * self._previous
        self._mass.Mult(self._work, self._load)
        self._work_array[:] = 2 * fields - self._previous
        self._convection.subtract(self._work, self._load)
        self._previous[:] = fields

        self._stokes.harmonic_extension_trans.MultAdd(1.0, self._load, self._load)
        self._load_array -= self._inflow_load
        self._inverse.Mult(self._load, self._fields)
        forces = self._force_of_load @ self._load_array - self._force_of_fields @ fields
        fields += self._inflow
        self._stokes.harmonic_extension.MultAdd(1.0, self._fields, self._fields)
        self._stokes.inner_solve.MultAdd(1.0, self._load, self._fields)
        return forces


def spun_up(mesh: ng.Mesh, order: int, steps: int) -> Cylinder:
    """Return the flow once it sheds periodically, with `steps` time steps in each time unit."""
    starting = Cylinder(mesh, order, dt=1 / (2 * steps))
    starting.run(OVERSHOOT * 2 * steps)
    cylinder = Cylinder(mesh, order, dt=1 / steps)
    cylinder.start_from(starting)
    cylinder.run((SPIN_UP - OVERSHOOT) * steps)
    return cylinder


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--order", type=int, required=True, help="of the velocity")
    parser.add_argument("--steps", type=int, required=True, help="in each time unit")
    parser.add_argument(
        "--wall-edges", type=int, required=True, help="around the cylinder, roughly"
    )
    parser.add_argument("--wake-size", type=float, required=True, help="of the wake's cells")
    parser.add_argument(
        "--wake",
        type=float,
        nargs=3,
        required=True,
        metavar=("START", "END", "WIDTH"),
        help="the rectangle that those cells fill, along the axis; it may hold the cylinder",
    )
    parser.add_argument("--far-size", type=float, default=2.5, help="of the largest cells")
    parser.add_argument("--grading", type=float, default=0.5, help="how fast cells grow, up to 1")
    parser.add_argument(
        "--wall",
        choices=["curved", "inscribed", "equal-area"],
        default="curved",
        help="curved cells, or a polygon with its vertices on the circle or with the circle's area",
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    ng.SetNumThreads(1)
    mesh = make_mesh(options)
    dt = 1 / options.steps
    cylinder = spun_up(mesh, options.order, options.steps)

    wall_edges = sum(edge.mat == "cylinder" for edge in mesh.Elements(ng.BND))
    resolution = f"order {options.order}, {mesh.ne} cells, {wall_edges} on the wall"
    description = {
        "solver": f"NGSolve {ng.__version__}",
        "resolution": f"{resolution}, dt 1/{options.steps}",
        "spacing": dt,
    }
    print(json.dumps(description), flush=True)
    for line in sys.stdin:
        step_count = round(float(line) / dt)
        start = time.process_time()
        forces = cylinder.run(step_count)
        seconds = time.process_time() - start
        print(json.dumps({"seconds": seconds, "samples": np.array(forces).tolist()}), flush=True)


if __name__ == "__main__":
    main()
