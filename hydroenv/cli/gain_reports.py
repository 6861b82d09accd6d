"""The tables of `hydroenv stability` for frequency responses, optimal gains and placement."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from hydroenv.analysis.field import Field, Region
from hydroenv.analysis.model import LinearModel
from hydroenv.cli.analysis_files import plot_fields, write_fields
from hydroenv.runtime.errors import InputError

_RESOLVENT_FREQUENCIES = 40
_RESPONSE_FREQUENCIES = 100


class _Optimum(NamedTuple):
    """The gains at one frequency or time, with the fields that cause them and that result."""

    gains: np.ndarray
    causes: list[Field]
    effects: list[Field]


def report_frequency_response(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Print the gain and the phase from each input to each sensor, and draw the Bode plot."""
    omegas = np.array(
        arguments.frequency_response or model.usual_frequencies(_RESPONSE_FREQUENCIES)
    )
    inputs = model.input_names(arguments.disturbances)
    if not inputs:
        raise InputError(
            "A frequency response needs an actuator, or else --disturbances and a disturbance."
        )
    pairs = list(product(model.sensor_names, inputs))
    response = model.frequency_response(omegas, arguments.disturbances).reshape(len(omegas), -1)

    width = max(len(name) for pair in [*pairs, ("sensor",)] for name in pair)
    print(title)
    print(f"{'sensor':{width}}   {'input':{width}}   angular frequency         gain   phase (deg)")
    for (sensor, source), gains in zip(pairs, response.T, strict=True):
        for omega, gain in zip(omegas, gains, strict=True):
            numbers = f"{omega:17.5g}   {abs(gain):10.4g}   {np.angle(gain, deg=True):11.1f}"
            print(f"{sensor:{width}}   {source:{width}}   {numbers}")
    if arguments.plot:
        from hydroenv.viz.linear_plots import plot_bode  # Matplotlib is optional.

        names = [f"{source} → {sensor}" for sensor, source in pairs]
        plot_bode(arguments.plot, title, omegas, response, names)
        print(f"plot: {arguments.plot}")


def report_resolvent(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Print the resolvent's gains at each frequency, and show the fields of the greatest."""
    forced = _box("--forced", arguments.forced)
    observed = _box("--observed", arguments.observed)

    def optimum_at(omega: float) -> _Optimum:
        result = model.resolvent(omega, arguments.count or 1, forced, observed)
        return _Optimum(result.gains, result.forcings, result.responses)

    omegas = arguments.resolvent or list(model.usual_frequencies(_RESOLVENT_FREQUENCIES))
    names = _Names("angular frequency", "ω", "resolvent gain", "forcing", "response")
    _report_gains(arguments, title, omegas, optimum_at, names)


def report_transient_growth(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Print the greatest growths of energy after each time, and show the greatest one's fields."""

    def optimum_at(time: float) -> _Optimum:
        result = model.transient_growth(time, arguments.count or 1)
        return _Optimum(result.gains, result.initial, result.final)

    names = _Names("time", "t", "growth of the energy", "start", "end")
    _report_gains(arguments, title, arguments.transient_growth, optimum_at, names)


def report_placement(arguments: Namespace, title: str, model: LinearModel) -> None:
    """Print the best places for an actuator and for a sensor, and draw their maps."""
    placement = model.placement(*arguments.placement)
    aim = "the unstable modes"
    if placement.omega is not None:
        aim = f"the greatest gain at the angular frequency {placement.omega:.3g}"
    maps = {"actuator": placement.actuator, "sensor": placement.sensor}
    print(f"{title}, for {aim}")
    for name, field in maps.items():
        x, y = field.peak
        print(f"best {name}: x = {x:.4g}, y = {y:.4g}")
    if arguments.plot:
        titled = {f"of the {name}'s map": field for name, field in maps.items()}
        plot_fields(arguments, f"{title},\nfor {aim}", titled)
    write_fields(arguments, maps)


class _Names(NamedTuple):
    """The words of a table of gains, and of its picture and files."""

    variable: str
    symbol: str
    gain: str
    cause: str
    effect: str


def _report_gains(
    arguments: Namespace,
    title: str,
    points: Sequence[float],
    optimum_at: Callable[[float], _Optimum],
    names: _Names,
) -> None:
    """Print a row of gains for each frequency or time, and write the files of the greatest."""
    all_gains: list[np.ndarray] = []
    best_point = points[0]
    for point in points:
        optimum = optimum_at(point)
        if not all_gains:  # The heading waits until there is a result.
            print(f"{title}\n{names.variable:>17}   {names.gain}")
            best = optimum
        elif optimum.gains[0] > best.gains[0]:
            best = optimum
            best_point = point
        all_gains.append(optimum.gains)
        print(f"{point:17.5g}", *(f"{gain:12.5g}" for gain in optimum.gains), flush=True)

    if arguments.plot:
        from hydroenv.viz.linear_plots import draw_gains  # Matplotlib is optional.

        graph = partial(
            draw_gains,
            x=np.array(points),
            gains=np.array(all_gains),
            x_name=names.variable,
            gain_name=names.gain,
        )
        place = f"for {names.symbol} = {best_point:.4g}"
        titled = {f"of the {names.cause} {place}": best.causes[0]}
        titled[f"of the {names.effect} {place}"] = best.effects[0]
        plot_fields(arguments, title, titled, graph if len(points) > 1 else None)
    files = {}
    for number, (cause, effect) in enumerate(zip(best.causes, best.effects, strict=True), start=1):
        files[f"{names.cause}-{number}"] = cause
        files[f"{names.effect}-{number}"] = effect
    write_fields(arguments, files)


def _box(flag: str, bounds: Sequence[float] | None) -> Region | None:
    """Return the test for the box that a flag gives as its least and greatest x, and then y."""
    if bounds is None:
        return None
    left, right, bottom, top = bounds
    if not (left < right and bottom < top):
        raise InputError(f"{flag} takes X0 X1 Y0 Y1, with X0 below X1 and Y0 below Y1.")
    return lambda x, y: (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
