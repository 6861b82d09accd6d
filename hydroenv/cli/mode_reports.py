"""The tables of `hydroenv stability` for eigenvalues and for Floquet multipliers."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from hydroenv.analysis.field import Field
from hydroenv.analysis.floquet import UnconvergedError, leading_multipliers
from hydroenv.analysis.model import LinearModel
from hydroenv.analysis.modes import Mode
from hydroenv.analysis.orbit import periodic_orbit
from hydroenv.cli.analysis_files import Graph, plot_fields, write_fields
from hydroenv.runtime.errors import SolverWarning
from hydroenv.simulation.batch import Batch
from hydroenv.spec.scales import decimals_for

DEFAULT_EIGENVALUE_COUNT = 6


class _Modes(NamedTuple):
    """The eigenvalues or the multipliers at one wavenumber, with the field of each."""

    values: np.ndarray
    fields: list[Field]


def report_modes(
    arguments: Namespace, title: str, model_at: Callable[[float], LinearModel]
) -> None:
    """Print a table of the leading eigenvalues at each wavenumber, and write their files."""
    has_waves = bool(arguments.wavenumber)
    by_wavenumber: dict[float, _Modes] = {}
    files: dict[str, Field] = {}
    for beta in dict.fromkeys(arguments.wavenumber or [0]):
        model = model_at(beta)
        modes = model.modes(arguments.count or DEFAULT_EIGENVALUE_COUNT, arguments.shift)
        if not by_wavenumber:  # The heading waits until there is a result.
            first_heading = "wavenumber   " if has_waves else ""
            print(f"{title}\n{first_heading}growth rate   angular frequency")
        first_column = f"{beta:10g}   " if has_waves else ""
        for mode in modes:
            _print_row(first_column + _eigenvalue_columns(model, mode), mode.eigenvalue.real)
        eigenvalues = np.array([mode.eigenvalue for mode in modes])
        by_wavenumber[beta] = _Modes(eigenvalues, [mode.direct for mode in modes])
        files |= _files_of(modes, prefix=f"wavenumber-{beta:g}-" if has_waves else "")
    if arguments.plot:
        _plot_modes(arguments, title, by_wavenumber)
    write_fields(arguments, files)


def report_sensitivity(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Print the leading eigenvalues with the peak of each one's structural sensitivity."""
    modes = model.modes(arguments.count or 1, arguments.shift)
    print(f"{title}\ngrowth rate   angular frequency   sensitivity        at x           y")
    maps = {}
    for number, mode in enumerate(modes, start=1):
        sensitivity = mode.sensitivity
        x, y = sensitivity.peak
        peak = f"{sensitivity.values.max():11.4g}   {x:9.4g}   {y:9.4g}"
        _print_row(f"{_eigenvalue_columns(model, mode)}   {peak}", mode.eigenvalue.real)
        name = f"mode {number}"
        maps[f"of the direct {name}, {_as_pair(mode.eigenvalue)}"] = _magnitude(mode.direct)
        maps[f"of the adjoint {name}"] = _magnitude(mode.adjoint)
        maps[f"of {name}"] = Field(sensitivity.mesh, {"sensitivity": sensitivity.values})
    if arguments.plot:
        plot_fields(arguments, title, maps)
    write_fields(arguments, _files_of(modes))


def report_multipliers(arguments: Namespace, title: str, batch: Batch) -> None:
    """Print a table of the leading Floquet multipliers, and write their files."""
    physics = batch.physics.section
    scales = physics.scales
    mesh = physics.layout.in_user_units.mesh
    orbit = periodic_orbit(physics, batch.setup.scaled_max_dt)
    period = orbit.period * scales.time
    decimals = decimals_for(1 / scales.time, scaled_decimals=4)
    by_wavenumber: dict[float, _Modes] = {}
    files = {}
    wavenumbers = list(dict.fromkeys(arguments.wavenumber))
    count = arguments.count or 1
    for beta in wavenumbers:
        try:
            values, velocities = leading_multipliers(orbit, beta * scales.length, count)
        except UnconvergedError as error:
            if beta == wavenumbers[-1] and not by_wavenumber:
                raise
            # A sweep must get past the wavenumbers at which all is damped.
            warnings.warn(f"{error} It is left out.", SolverWarning, stacklevel=1)
            continue
        if not by_wavenumber:  # The heading waits until there is a result.
            print(f"{title}, with a period of {period:.{decimals_for(scales.time, 4)}f}")
            print("wavenumber   growth rate   modulus        multiplier")
        for multiplier in values:
            modulus = abs(multiplier)
            growth_rate = np.log(modulus) / period
            as_text = f"{multiplier:+.3f}"[:-1] + "i"  # Python writes the imaginary unit as j.
            row = f"{beta:10g}   {growth_rate:+11.{decimals}f}   {modulus:7.3f}   {as_text:>15}"
            _print_row(row, growth_rate)
        fields = [Field(mesh, {"velocity": each / np.abs(each).max()}) for each in velocities]
        by_wavenumber[beta] = _Modes(values, fields)
        for number, field in enumerate(fields, start=1):
            files[f"wavenumber-{beta:g}-mode-{number}"] = field
    if arguments.plot:
        _plot_modes(arguments, title, by_wavenumber)
    write_fields(arguments, files)


def _plot_modes(arguments: Namespace, title: str, by_wavenumber: Mapping[float, _Modes]) -> None:
    """Draw the modes at the least stable wavenumber, below the spectrum or the waves' growth."""
    from hydroenv.viz.linear_plots import draw_growth_of_waves, draw_spectrum  # It is optional.

    measure = np.abs if arguments.floquet else np.real
    growth = {beta: measure(modes.values) for beta, modes in by_wavenumber.items()}
    beta = max(sorted(growth), key=lambda beta: growth[beta][0])
    values, fields = by_wavenumber[beta]

    graph: Graph | None = None
    if len(growth) > 1:
        name = "modulus of the multiplier" if arguments.floquet else "growth rate"
        neutral = 1 if arguments.floquet else 0
        graph = partial(draw_growth_of_waves, growth=growth, name=name, neutral=neutral)
    elif not arguments.floquet:
        graph = partial(draw_spectrum, eigenvalues=values)
    if arguments.wavenumber:
        title += f", with the modes at β = {beta:g}"
    titled = {
        f"of mode {number}: {_as_pair(value)}": field
        for number, (value, field) in enumerate(zip(values, fields, strict=True), start=1)
    }
    plot_fields(arguments, title, titled, graph)


def _files_of(modes: list[Mode], prefix: str = "") -> dict[str, Field]:
    """Return each mode's three fields by the names of their files."""
    files = {}
    for number, mode in enumerate(modes, start=1):
        files[f"{prefix}mode-{number}"] = mode.direct
        files[f"{prefix}adjoint-{number}"] = mode.adjoint
        files[f"{prefix}sensitivity-{number}"] = mode.sensitivity
    return files


def _magnitude(field: Field) -> Field:
    return Field(field.mesh, {"magnitude": field.magnitude()})


def _eigenvalue_columns(model: LinearModel, mode: Mode) -> str:
    decimals = decimals_for(1 / model.setup.scales.time, scaled_decimals=4)
    return f"{mode.eigenvalue.real:+11.{decimals}f}   {mode.eigenvalue.imag:17.{decimals}f}"


def _as_pair(value: complex) -> str:
    return f"{value.real:.4g} ± {value.imag:.4g}i" if value.imag else f"{value.real:.4g}"


def _print_row(row: str, growth_rate: float) -> None:
    remark = "   unstable" if growth_rate > 0 else ""
    print(row + remark, flush=True)
