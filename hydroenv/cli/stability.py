"""`hydroenv stability`: a steady flow's eigenvalues, or a periodic flow's Floquet multipliers."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from hydroenv.analysis.floquet import leading_multipliers
from hydroenv.analysis.model import LinearModel
from hydroenv.analysis.orbit import periodic_orbit
from hydroenv.cli.keywords import config_of
from hydroenv.cli.outputs import check_new_png
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.fem.linear import Modes
from hydroenv.fem.physics import Physics
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import scales_of
from hydroenv.spec.scales import Scales, decimals_for

DEFAULT_EIGENVALUE_COUNT = 6
DEFAULT_MULTIPLIER_COUNT = 1
_MIN_WAVENUMBER = 1e-4  # Below this, the terms along z are lost in round-off.
_MAX_WAVENUMBER = 1e4  # Above this, all other terms are lost in round-off.


def stability(arguments: Namespace) -> None:
    """Print the least stable modes at each spanwise wavenumber, and draw them if asked."""
    spec = find_spec(arguments.id)
    config = config_of(arguments)
    wavenumbers = arguments.wavenumber
    num_modes = _mode_count(arguments)
    _check_flags(arguments, scales_of(flow_of(spec, config)))
    batch = Batch.of(spec.kwargs["flow"], config.to_keywords(), shape=())
    setup = batch.setup
    physics = batch.physics.section
    if len(setup.reynolds) > 1:
        raise InputError("stability takes one Reynolds number.")

    title = f"{spec.id} at Re {physics.reynolds:g}, on {setup.mesh.name}"
    if arguments.floquet:
        modes = _report_multipliers(title, physics, setup.scaled_max_dt, wavenumbers, num_modes)
    else:
        modes = _report_eigenvalues(title, spec.id, batch, arguments.shift, wavenumbers, num_modes)

    if arguments.plot:
        from hydroenv.viz.plots import plot_modes, plot_waves  # Matplotlib is optional.

        mesh = physics.layout.in_user_units.mesh
        if wavenumbers:
            plot_waves(arguments.plot, mesh, modes, arguments.floquet)
        else:
            plot_modes(arguments.plot, mesh, modes[0])
        print(f"plot: {arguments.plot}")


def _mode_count(arguments: Namespace) -> int:
    if arguments.count is not None:
        return count("--count", arguments.count)
    return DEFAULT_MULTIPLIER_COUNT if arguments.floquet else DEFAULT_EIGENVALUE_COUNT


def _check_flags(arguments: Namespace, scales: Scales) -> None:
    if arguments.plot:
        check_new_png(arguments.plot)
    if not np.isfinite(arguments.shift or 0).all():
        raise InputError("--shift must be finite.")
    wavenumbers = arguments.wavenumber or [0]
    lowest = _MIN_WAVENUMBER / scales.length
    highest = _MAX_WAVENUMBER / scales.length
    for beta in wavenumbers:
        if beta != 0 and not lowest <= beta <= highest:
            raise InputError(
                f"--wavenumber must be 0, or from {lowest:g} to {highest:g}, not {beta:g}."
            )
    if arguments.floquet and 0 in wavenumbers:
        raise InputError(
            "--floquet needs --wavenumber, above 0: an attractor is stable within its plane."
        )
    if arguments.floquet and arguments.shift:
        raise InputError("--floquet finds the largest multipliers, and takes no --shift.")
    if arguments.max_dt is not None and not arguments.floquet:
        raise InputError("--max-dt needs --floquet: the steady flow's eigenvalues take no steps.")


def _report_eigenvalues(
    title: str,
    id: str,
    batch: Batch,
    shifts: Sequence[complex] | None,
    wavenumbers: Sequence[float] | None,
    num_modes: int,
) -> dict[float, Modes]:
    """Print a table of the steady flow's leading eigenvalues. Return the modes by wavenumber.

    The shifts, the wavenumbers and the eigenvalues are in the user's units.
    """
    scales = batch.setup.scales
    decimals = decimals_for(1 / scales.time, scaled_decimals=4)
    modes_by_wavenumber: dict[float, Modes] = {}
    for beta in dict.fromkeys(wavenumbers or [0]):
        modes = LinearModel(id, batch, wavenumber=beta).modes(num_modes, shifts)
        eigenvalues = np.array([mode.eigenvalue for mode in modes])
        velocities = np.array([mode.direct.values for mode in modes])
        if not modes_by_wavenumber:  # The heading waits until there is a result.
            first_heading = "wavenumber   " if wavenumbers else ""
            print(f"{title}\n{first_heading}growth rate   angular frequency")
        modes_by_wavenumber[beta] = Modes(eigenvalues[:num_modes], velocities[:num_modes])
        first_column = f"{beta:10g}   " if wavenumbers else ""
        for value in eigenvalues[:num_modes]:
            row = f"{first_column}{value.real:+11.{decimals}f}   {value.imag:17.{decimals}f}"
            _print_row(row, value.real)
    return modes_by_wavenumber


def _report_multipliers(
    title: str, physics: Physics, max_dt: float, wavenumbers: Sequence[float], num_modes: int
) -> dict[float, Modes]:
    """Print a table of the leading Floquet multipliers. Return the modes by wavenumber.

    The wavenumbers and the table are in the user's units, and `max_dt` is scaled.
    """
    scales = physics.scales
    orbit = periodic_orbit(physics, max_dt)
    period = orbit.period * scales.time
    decimals = decimals_for(1 / scales.time, scaled_decimals=4)
    modes_by_wavenumber: dict[float, Modes] = {}
    for beta in dict.fromkeys(wavenumbers):
        modes = leading_multipliers(orbit, beta * scales.length, num_modes)
        if not modes_by_wavenumber:  # The heading waits until there is a result.
            print(f"{title}, with a period of {period:.{decimals_for(scales.time, 4)}f}")
            print("wavenumber   growth rate   modulus        multiplier")
        modes_by_wavenumber[beta] = modes
        for multiplier in modes.values:
            modulus = abs(multiplier)
            growth_rate = np.log(modulus) / period
            as_text = f"{multiplier:+.3f}"[:-1] + "i"  # Python writes the imaginary unit as j.
            row = f"{beta:10g}   {growth_rate:+11.{decimals}f}   {modulus:7.3f}   {as_text:>15}"
            _print_row(row, growth_rate)
    return modes_by_wavenumber


def _print_row(row: str, growth_rate: float) -> None:
    remark = "   unstable" if growth_rate > 0 else ""
    print(row + remark, flush=True)
