"""The cavity on 65,000 cells beside HydroGym 1.0, on one core.

    ./run python -m benchmarks.cavity_speed

`rivals/catalogue.py` says how to install HydroGym.
"""

import time

from benchmarks.rivals.hydrogym_driver import HydroGymFlow
from benchmarks.timing import Transplant, on_one_core
from hydroenv.runtime.machine import processor

RUN_IN, TIMED = 14, 28  # Actions: one period and two.


@on_one_core()
def main() -> None:
    ours = {}
    for precision in ("single", "double"):
        cavity = Transplant("Cavity", "fine", 1, precision)
        for count in (RUN_IN, TIMED):
            started = time.perf_counter()
            for _ in range(count):
                cavity.step()
        ours[precision] = (time.perf_counter() - started) / (TIMED * cavity.interval)

    mesh, state = cavity.physics.mesh, cavity.state
    hydrogym = HydroGymFlow("Cavity", cavity.file, mesh, state.fields[0])
    theirs = hydrogym.seconds_per_time_unit(step_count=20)
    print(f"{processor()}; {len(mesh.cells):,} cells; our last step was {state.dt[0]:.2g}")
    print(f"HydroGym: {theirs:,.0f} s per time unit")
    for precision, seconds in ours.items():
        print(f"{precision} precision: {seconds:.1f} s, {theirs / seconds:.0f} times as fast")


if __name__ == "__main__":
    main()
