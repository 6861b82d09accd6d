"""Print our numbers beside published ones. The status is 1 if any misses its tolerance."""

import argparse
import sys

from verification import (
    bodies,
    control,
    convection,
    convection_3d,
    default_meshes,
    error_bars,
    flows,
    heat_fluxes,
    linear,
    openings,
    power,
    pressures,
    shapes,
    spans,
    squares,
    turbulence,
    waves,
)
from verification.check import Check, Note

EVERY_MESH = ["coarse", "medium", "fine"]
CASES = {
    squares.orders_in_space: ["16", "32"],
    squares.lid_driven_cavity: ["40"],
    openings.poiseuille_between_open_ends: ["8"],
    openings.womersley: ["12"],
    pressures.poiseuille_under_pressure: ["8"],
    pressures.womersley_under_pressure: ["12"],
    pressures.square_behind_pressure_inlet: ["4"],
    heat_fluxes.plates_at_one_flux: ["8"],
    openings.stratified_stream: ["10"],
    openings.square_array: ["96"],
    flows.open_cylinder: ["coarse", "medium"],
    default_meshes.cylinder_at_other_reynolds: ["coarse"],
    flows.cylinder_eigenvalue: ["coarse", "medium"],
    flows.steady_channel: EVERY_MESH,
    flows.periodic_channel: ["coarse", "medium"],
    flows.pulsed_channel: ["coarse", "medium"],
    power.taylor_couette: ["16", "32"],
    power.jets_energy: ["coarse", "medium"],
    flows.cavity_growth: ["coarse"],
    flows.cavity_eigenvalues: ["coarse", "medium"],
    flows.steady_pinball: ["coarse", "medium"],
    flows.step_bubbles: ["coarse", "medium"],
    bodies.airfoil_forces: ["coarse"],
    shapes.circle_from_a_shape: ["1"],
    shapes.airfoil_from_a_shape: ["1"],
    shapes.blockage_of_the_default_box: ["1"],
    bodies.elastic_amplitude: ["coarse"],
    bodies.lock_in: ["coarse"],
    convection.onset: ["coarse", "medium"],
    convection.steady_rolls: ["coarse", "medium"],
    convection.heat_balance: ["coarse", "medium"],
    convection.side_heated_cavity: ["24"],
    error_bars.error_bars: ["several"],
    linear.orr_growth: ["32", "64"],
    linear.streaks: ["24"],
    linear.step_resolvent: ["medium"],
    linear.structural_sensitivity: ["coarse"],
    linear.mean_flow_frequency: ["coarse"],
    linear.frequency_responses: ["coarse"],
    spans.span_in_time: ["16", "32"],
    spans.jet_along_z: ["4"],
    spans.vortices_along_z: ["200"],
    waves.orr_sommerfeld: ["48", "64"],
    waves.oblique_wave: ["48", "64"],
    waves.mode_a: ["fine"],
    waves.mode_b: ["medium"],
    control.lqg_holds_unstable_flows: ["coarse"],
    convection_3d.rolls_along_z: ["coarse"],
    convection_3d.convection_in_a_box: ["coarse"],
    convection_3d.convection_beside_fluidgym: ["coarse"],
    turbulence.turbulent_channel: ["coarse"],
    turbulence.opposition_control: ["coarse"],
}


def main() -> int:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(prog="python -m verification", description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(cases), help="default: all")
    parser.add_argument("--mesh", nargs="+", help="default: those of each case's table")
    arguments = parser.parse_args()

    missed = 0
    for case in (cases[name] for name in arguments.cases or cases):
        results = [(mesh, each) for mesh in arguments.mesh or CASES[case] for each in case(mesh)]
        checks = [(mesh, each) for mesh, each in results if isinstance(each, Check)]
        print(f"\n## {case.__doc__}\n\n| Mesh | Quantity | Ours | Reference | Error | Allowed |")
        print("|---" * 6 + "|")
        print(*(f"| {mesh} {check.row()}" for mesh, check in checks), sep="\n", flush=True)
        notes = [f"- {mesh}, {each}" for mesh, each in results if isinstance(each, Note)]
        if notes:
            print("\nAlso measured, and not checked:\n", *notes, sep="\n", flush=True)
        missed += sum(not check.passes for _, check in checks)
    return int(missed > 0)


sys.exit(main())
