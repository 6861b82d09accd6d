"""`hydroenv stability`: the steady flow's eigenvalues, or a periodic one's Floquet multipliers."""

from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from hydroenv.analysis.floquet import leading_multipliers
from hydroenv.analysis.orbit import periodic_orbit
from hydroenv.analysis.stability import default_shifts, leading_modes, steady_pencil
from hydroenv.cli.keywords import config_of
from hydroenv.envs.registry import find_spec
from hydroenv.fem.linear import Modes
from hydroenv.fem.physics import Physics
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch

EIGENVALUES, MULTIPLIERS = 6, 1
"""How many are shown by default."""
_WAVENUMBERS = 1e-4, 1e4  # Past these, the terms along z are lost in round-off, or all others are.


def stability(arguments: Namespace) -> None:
    spec, wavenumbers, plot = find_spec(arguments.id), arguments.wavenumber, arguments.plot
    default = MULTIPLIERS if arguments.floquet else EIGENVALUES
    shown = count("--count", default if arguments.count is None else arguments.count)
    _check(arguments)
    batch = Batch.of(spec.kwargs["flow"], config_of(arguments).to_keywords(), shape=())
    settings, physics = batch.setup, batch.physics.section
    if len(settings.reynolds) > 1:
        raise InputError("stability takes one Reynolds number.")

    title = f"{spec.id} at Re {physics.reynolds:g}, on {settings.mesh.name}"
    if arguments.floquet:
        found = _multipliers(title, physics, settings.max_dt, wavenumbers, shown)
    else:
        shifts = arguments.shift or default_shifts(settings.flow.action_interval)
        found = _eigenvalues(title, physics, shifts, wavenumbers, shown)
    if plot:
        from hydroenv.viz.plots import plot_modes, plot_waves

        if wavenumbers:
            plot_waves(plot, physics.mesh, found, arguments.floquet)
        else:
            plot_modes(plot, physics.mesh, found[0])
        print(f"plot: {plot}")


def _check(arguments: Namespace) -> None:
    plot, wavenumbers, (least, most) = arguments.plot, arguments.wavenumber or [0], _WAVENUMBERS
    if plot and (plot.exists() or plot.suffix.lower() != ".png" or not plot.parent.is_dir()):
        raise InputError(f"--plot must name a new .png file in a folder that exists, not '{plot}'.")
    if not np.isfinite(arguments.shift or 0).all():
        raise InputError("--shift must be finite.")
    if bad := [each for each in wavenumbers if each and not least <= each <= most]:
        raise InputError(f"--wavenumber must be 0, or from {least:g} to {most:g}, not {bad[0]:g}.")
    if arguments.floquet and not all(wavenumbers):
        raise InputError(
            "--floquet needs --wavenumber, above 0: an attractor is stable within its plane."
        )
    if arguments.floquet and arguments.shift:
        raise InputError("--floquet finds the largest multipliers, and takes no --shift.")
    if arguments.max_dt is not None and not arguments.floquet:
        raise InputError("--max-dt needs --floquet: the steady flow's eigenvalues take no steps.")


def _eigenvalues(
    title: str,
    physics: Physics,
    shifts: Sequence[complex],
    wavenumbers: Sequence[float] | None,
    shown: int,
) -> dict[float, Modes]:
    found: dict[float, Modes] = {}
    for beta in dict.fromkeys(wavenumbers or [0]):
        values, velocities = leading_modes(steady_pencil(physics, beta), shifts)
        if not found:
            print(f"{title}\n{'wavenumber   ' * bool(wavenumbers)}growth rate   angular frequency")
        found[beta] = Modes(values[:shown], velocities[:shown])
        for value in values[:shown]:
            lead = f"{beta:10g}   " * bool(wavenumbers)
            _print_row(f"{lead}{value.real:+11.4f}   {value.imag:17.4f}", value.real)
    return found


def _multipliers(
    title: str, physics: Physics, max_dt: float, wavenumbers: Sequence[float], shown: int
) -> dict[float, Modes]:
    orbit, found = periodic_orbit(physics, max_dt), dict[float, Modes]()
    for beta in dict.fromkeys(wavenumbers):
        modes = leading_multipliers(orbit, beta, shown)
        if not found:
            print(f"{title}, with a period of {orbit.period:.4f}")
            print("wavenumber   growth rate   modulus        multiplier")
        found[beta] = modes
        for value in modes.values:
            growth, multiplier = np.log(abs(value)) / orbit.period, f"{value:+.3f}"[:-1] + "i"
            _print_row(
                f"{beta:10g}   {growth:+11.4f}   {abs(value):7.3f}   {multiplier:>15}", growth
            )
    return found


def _print_row(row: str, growth: float) -> None:
    print(row + "   unstable" * bool(growth > 0), flush=True)
