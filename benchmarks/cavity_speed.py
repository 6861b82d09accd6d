"""The cavity on 65,000 cells beside HydroGym 1.0 (see peer.py), on one core.

./run python -m benchmarks.cavity_speed
"""

import time

from benchmarks import peer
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
    theirs, _ = peer.run("Cavity", cavity.file, mesh, state.fields[0], steps=20)
    print(f"{processor()}; {len(mesh.cells):,} cells; our last step was {state.dt[0]:.2g}")
    print(f"HydroGym: {theirs:,.0f} s per time unit")
    for precision, seconds in ours.items():
        print(f"{precision} precision: {seconds:.1f} s, {theirs / seconds:.0f} times as fast")


if __name__ == "__main__":
    main()
