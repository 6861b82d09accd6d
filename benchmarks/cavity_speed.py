"""The cavity on 65,000 cells beside HydroGym 1.0 (see peer.py), on one core.

./run python -m benchmarks.cavity_speed

A spin-up on this mesh takes hours, so both solvers start from the coarse mesh's developed flow,
and ours takes its wind from there too. It steps under the guard, as in an environment.
"""

import time

import numpy as np
import peer
from speed import pin_to_one_core

from hydroenv.envs.single import FlowEnv
from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.flows.cavity import cavity
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import Fields
from hydroenv.stepping.stepper import Stepper

RUN_IN, TIMED = 14, 28  # Actions: one period and two.


def main() -> None:
    pin_to_one_core()
    flow, coarse = cavity(), FlowEnv(cavity)
    coarse.reset(seed=0)
    problem = Problem(flow, flow.meshes["fine"], flow.reynolds)
    refine = Points(coarse._driver.problem.mesh, problem.mesh.nodes).velocity()
    velocity, wind = (
        (refine @ u.ravel()).reshape(-1, 2)
        for u in (coarse.get_state().fields[0].velocity[0], coarse._driver._starts.attractor.wind)
    )
    steady, ours = steady_flow(problem), {}
    for precision in ("single", "double"):
        arguments = problem, Operators(problem), steady.velocity[0], wind, np.dtype(precision)
        guard = Guard(flow.action_interval, flow.max_dt)
        stepper = Stepper(problem, wind, CompiledEngine(*arguments, batch_size=1), guard)
        state = stepper.restart(Fields.still(velocity, steady.pressure))
        for count in (RUN_IN, TIMED):
            started = time.perf_counter()
            for _ in range(count):
                outcome = stepper.step(state, state.control, lambda readings, _: readings.copy())
                if outcome.failed.any():
                    raise SystemExit("A step failed.")
                state = outcome.state
        ours[precision] = (time.perf_counter() - started) / (TIMED * flow.action_interval)

    theirs = peer.seconds_per_time_unit(
        "Cavity", flow.meshes["fine"], problem.mesh, state.fields[0], 20
    )
    print(f"{len(problem.mesh.cells):,} cells; our last step was {state.dt[0]:.2g}")
    print(f"HydroGym: {theirs:,.0f} s per time unit")
    for precision, seconds in ours.items():
        print(f"{precision} precision: {seconds:.1f} s, {theirs / seconds:.0f} times as fast")


if __name__ == "__main__":
    main()
