"""Rayleigh-Benard convection at Ra 8e4 and Pr 0.7 in Dedalus. This script needs only Dedalus.

The layer has height 1 and width pi, and holds two pairs of rolls. The units are free-fall units.
The bases are Fourier and Chebyshev. The time step is constant, so that one factorisation serves
all steps. The Nusselt number is 1 + mean(v T) / diffusivity, over the volume.

After its spin-up, the script prints one line of JSON that describes the resolution. It then reads
durations from its input, one on each line. It advances the flow by each, and prints one line of
JSON with the processor seconds and with the Nusselt number of every time step:

    echo 20 | python dedalus_convection.py --modes 32 10 --steps 6
"""

import argparse
import json
import logging
import sys
import time

import dedalus
import dedalus.public as d3
import numpy as np

RAYLEIGH = 8e4
PRANDTL = 0.7
VISCOSITY = np.sqrt(PRANDTL / RAYLEIGH)
DIFFUSIVITY = VISCOSITY / PRANDTL
WIDTH = np.pi
ROLL_PAIRS = 2
OVERSHOOT = 35  # The first time units, in which the rolls are faster and need shorter steps.
SPIN_UP = 100


class Convection:
    """The flow, which starts from conduction with a wave in the temperature."""

    def __init__(self, modes: tuple[int, int], dealias: float, scheme: str) -> None:
        coordinates = d3.CartesianCoordinates("x", "y")
        distributor = d3.Distributor(coordinates, dtype=np.float64)
        along = d3.RealFourier(coordinates["x"], modes[0], (0, WIDTH), dealias=dealias)
        across = d3.ChebyshevT(coordinates["y"], modes[1], (0, 1), dealias=dealias)
        _, up = coordinates.unit_vector_fields(distributor)
        u = distributor.VectorField(coordinates, bases=(along, across))
        p = distributor.Field(bases=(along, across))
        T = distributor.Field(bases=(along, across))

        # The tau terms are the unknowns that let the boundary conditions and the gauge hold.
        tau_u = [distributor.VectorField(coordinates, bases=along) for _ in range(2)]
        tau_T = [distributor.Field(bases=along) for _ in range(2)]
        tau_p = distributor.Field()

        def lift(tau: d3.Field) -> d3.Lift:
            return d3.Lift(tau, across.derivative_basis(1), -1)

        grad_u = d3.grad(u) + up * lift(tau_u[0])
        grad_T = d3.grad(T) + up * lift(tau_T[0])
        momentum = d3.dt(u) - VISCOSITY * d3.div(grad_u) + d3.grad(p) - T * up + lift(tau_u[1])
        heat = d3.dt(T) - DIFFUSIVITY * d3.div(grad_T) + lift(tau_T[1])
        problem = d3.IVP([p, T, u, tau_p, *tau_T, *tau_u])
        problem.add_equation((d3.trace(grad_u) + tau_p, 0))
        problem.add_equation((heat, -u @ d3.grad(T)))
        problem.add_equation((momentum, -u @ d3.grad(u)))
        problem.add_equation((T(y=0), 1))
        problem.add_equation((u(y=0), 0))
        problem.add_equation((T(y=1), 0))
        problem.add_equation((u(y=1), 0))
        problem.add_equation((d3.integ(p), 0))
        self._solver = problem.build_solver(getattr(d3, scheme))

        x, y = distributor.local_grids(along, across)
        T["g"] = 1 - y + 0.1 * np.sin(np.pi * y) * np.cos(2 * np.pi * ROLL_PAIRS * x / WIDTH)
        self._u = u
        self._T = T
        self._mean_products = chebyshev_mean_products(modes[1])
        self._mean_squares = np.full(modes[0], 0.5)  # Of the cosines and sines.
        self._mean_squares[0] = 1

    def run(self, duration: float, steps_per_time_unit: int) -> list[list[float]]:
        """Advance by some time units, and return [step][1] the Nusselt numbers."""
        history = []
        for _ in range(round(duration * steps_per_time_unit)):
            nusselt = self._step(1 / steps_per_time_unit)
            if not abs(nusselt) < 1e3:
                raise SystemExit("Dedalus's flow diverged: give it more --steps.")
            history.append([nusselt])
        return history

    def _step(self, dt: float) -> float:
        """Take one time step, and return the Nusselt number.

        The mean comes from the coefficients, since Dedalus's own would need more transforms.
        """
        self._solver.step(dt)
        products = (self._u["c"][1] @ self._mean_products) * self._T["c"]
        return 1 + self._mean_squares @ products.sum(axis=1) / DIFFUSIVITY


def chebyshev_mean_products(count: int) -> np.ndarray:
    """Return the mean product of each two Chebyshev polynomials, as Dedalus scales them."""
    points, weights = np.polynomial.legendre.leggauss(count)
    values = np.polynomial.chebyshev.chebvander(points, count - 1) * np.sqrt(2 / np.pi)
    values[:, 0] /= np.sqrt(2)
    return values.T @ (weights[:, None] / 2 * values)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--modes", type=int, nargs=2, required=True, help="along x and y")
    parser.add_argument("--steps", type=int, required=True, help="in each time unit")
    parser.add_argument("--dealias", type=float, default=1, help="grid points for each mode")
    parser.add_argument("--scheme", default="RK222", help="a time stepper of Dedalus")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    logging.disable(logging.INFO)  # Dedalus logs to the output, which is for the JSON.
    convection = Convection(options.modes, options.dealias, options.scheme)
    convection.run(OVERSHOOT, 2 * options.steps)
    convection.run(SPIN_UP - OVERSHOOT, options.steps)

    modes = " x ".join(map(str, options.modes))
    description = {
        "solver": f"Dedalus {dedalus.__version__}",
        "resolution": f"{modes} modes, {options.scheme}, dt 1/{options.steps}",
        "spacing": 1 / options.steps,
    }
    print(json.dumps(description), flush=True)
    for line in sys.stdin:
        start = time.process_time()
        samples = convection.run(float(line), options.steps)
        seconds = time.process_time() - start
        print(json.dumps({"seconds": seconds, "samples": samples}), flush=True)


if __name__ == "__main__":
    main()
