"""The graphs of a linear analysis: spectra, growth against wavenumber, gains and Bode plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hydroenv.viz.field_plots import save

_WIDE_RANGE = 50  # An axis whose ends have a greater ratio is logarithmic.
_MAX_CURVES = 10  # A Bode plot shows this many curves, which is the number of colours.
_NEGLIGIBLE_GAIN = 1e-9  # A curve this far below the greatest one is round-off.


def draw_spectrum(axes: Axes, eigenvalues: np.ndarray) -> None:
    """Draw the eigenvalues' growth rates against their frequencies, the unstable ones in red."""
    axes.axhline(0, color="0.6")
    colours = np.where(eigenvalues.real > 0, "C3", "C0")
    axes.scatter(eigenvalues.imag, eigenvalues.real, c=colours, zorder=2)
    axes.set(xlabel="angular frequency", ylabel="growth rate")


def draw_growth_of_waves(
    axes: Axes, growth: Mapping[float, np.ndarray], name: str, neutral: float
) -> None:
    """Draw every mode's growth against the wavenumber, with a line through the leading modes.

    Args:
        growth: [mode] the measure of growth at each wavenumber, the greatest first.
        name: The name of that measure.
        neutral: Its value for a mode that neither grows nor decays.
    """
    axes.set(xlabel="wavenumber β", ylabel=name)
    axes.axhline(neutral, color="0.6")
    betas = sorted(growth)
    axes.plot(betas, [growth[beta][0] for beta in betas], "C0")
    for beta, values in growth.items():
        axes.plot([beta] * len(values), values, "C0o")


def draw_gains(axes: Axes, x: np.ndarray, gains: np.ndarray, x_name: str, gain_name: str) -> None:
    """Draw the curves of gains[point, rank] against a frequency or a time."""
    order = np.argsort(x)
    for rank, curve in enumerate(gains[order].T, start=1):
        axes.semilogy(x[order], curve, ".-", label=f"gain {rank}")
    axes.set(xlabel=x_name, ylabel=gain_name)
    if 0 < _WIDE_RANGE * x.min() < x.max():
        axes.set(xscale="log")
    axes.grid(color="0.9")
    if gains.shape[1] > 1:
        axes.legend()


def plot_bode(
    path: Path, title: str, omegas: np.ndarray, gains: np.ndarray, names: Sequence[str]
) -> None:
    """Plot the magnitude and the phase of the greatest of the complex gains[omega, curve]."""
    order = np.argsort(omegas)
    peaks = np.abs(gains).max(axis=0)
    strongest = np.argsort(-peaks, kind="stable")[:_MAX_CURVES]
    shown = sorted(curve for curve in strongest if peaks[curve] > _NEGLIGIBLE_GAIN * peaks.max())

    figure = Figure(figsize=(9, 6), layout="constrained")
    magnitude_axes, phase_axes = figure.subplots(2, sharex=True)
    for curve in shown:
        values = gains[order, curve]
        magnitude_axes.semilogy(omegas[order], np.abs(values), ".-", label=names[curve])
        phase_axes.plot(omegas[order], np.degrees(np.unwrap(np.angle(values))), ".-")
    magnitude_axes.set(title=title, ylabel="gain")
    phase_axes.set(xlabel="angular frequency", ylabel="phase in degrees")
    if omegas.min() > 0:
        phase_axes.set(xscale="log")
    for axes in (magnitude_axes, phase_axes):
        axes.grid(color="0.9")
    if shown:
        heading = None if len(shown) == len(names) else f"the greatest {len(shown)} of {len(names)}"
        figure.legend(loc="outside right upper", title=heading)
    save(figure, path)
