"""`hydroenv stability`: the linear analyses of a flow, one in each call."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.analysis.model import BASE_FLOWS, LinearModel, check_wavenumber
from hydroenv.cli import design_reports, gain_reports, mode_reports
from hydroenv.cli.keywords import MESH_DETAIL_FLAGS, Flag, config_of, flag_name
from hydroenv.cli.outputs import check_new_png
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.runtime.checks import count, number, signed_number
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import scales_of
from hydroenv.spec.scales import Scales

_SENSING_SETTINGS = ("observation", "probes", "actuator_limit", "actuator_lag")
_DESIGN_SETTINGS = (*_SENSING_SETTINGS, "action_interval")
SETTINGS = ("level", "reynolds", "mesh", *MESH_DETAIL_FLAGS, "refine", "max_dt", *_DESIGN_SETTINGS)
"""The environment's keywords for which the command has flags."""


class _Analysis(NamedTuple):
    """An analysis that a flag asks for, in place of the eigenvalues.

    Attributes:
        flag: The definition of that flag.
        options: The names of the further flags that it honours, beside those of every analysis.
        report: The function that runs it on one linear model. Floquet's analysis has none.
    """

    flag: Flag
    options: tuple[str, ...]
    report: Callable[[Namespace, str, LinearModel], None] | None


def _frequencies(help: str) -> Flag:
    return {"type": float, "nargs": "*", "metavar": "OMEGA", "help": help}


def _box(help: str) -> Flag:
    return {"type": float, "nargs": 4, "metavar": ("X0", "X1", "Y0", "Y1"), "help": help}


_OPTIONS_OF_EIGENVALUES = ("about", "count", "shift", "plot", "paraview")
_ANALYSES = {
    "sensitivity": _Analysis(
        {"action": "store_true", "help": "the adjoint modes, and the structural sensitivity"},
        _OPTIONS_OF_EIGENVALUES,
        mode_reports.report_sensitivity,
    ),
    "frequency_response": _Analysis(
        _frequencies("from the inputs to the sensors, at these or the usual angular frequencies"),
        ("about", "disturbances", "plot", *_SENSING_SETTINGS),
        gain_reports.report_frequency_response,
    ),
    "resolvent": _Analysis(
        _frequencies("the greatest gains from a force, at these or the usual angular frequencies"),
        ("about", "count", "forced", "observed", "plot", "paraview"),
        gain_reports.report_resolvent,
    ),
    "transient_growth": _Analysis(
        {"type": float, "nargs": "+", "metavar": "TIME", "help": "the greatest growth of energy"},
        ("about", "count", "plot", "paraview"),
        gain_reports.report_transient_growth,
    ),
    "placement": _Analysis(
        _frequencies("where an actuator and a sensor work best; optionally at one frequency"),
        ("about", "plot", "paraview"),
        gain_reports.report_placement,
    ),
    "reduce": _Analysis(
        {"type": Path, "metavar": "NPZ", "help": "write the matrices of a reduced model"},
        ("about", "disturbances", "tolerance", *_DESIGN_SETTINGS),
        design_reports.report_reduction,
    ),
    "lqg": _Analysis(
        {"type": Path, "metavar": "NPZ", "help": "write an LQG controller as a policy"},
        ("about", "action_weight", "sensor_noise", "damping", *_DESIGN_SETTINGS),
        design_reports.report_lqg,
    ),
    "floquet": _Analysis(
        {"action": "store_true", "help": "the multipliers of waves along z on the periodic flow"},
        ("count", "max_dt", "plot", "paraview"),
        None,
    ),
}


def add_flags(parser: ArgumentParser) -> None:
    """Add the command's own flags, other than --plot."""
    add = parser.add_argument
    add("--about", choices=BASE_FLOWS, help="the base flow; default: steady")
    add("--wavenumber", type=float, nargs="+", metavar="BETA", help="spanwise wavenumbers")
    eigenvalues = mode_reports.DEFAULT_EIGENVALUE_COUNT
    add("--count", type=int, help=f"how many to show; default: {eigenvalues} eigenvalues, else 1")
    add("--shift", type=complex, nargs="+", help="find eigenvalues near these, such as 0.1+0.9j")
    add("--disturbances", action="store_true", help="add the noises and disturbances as inputs")
    add("--forced", **_box("the box in which the resolvent's force acts"))
    add("--observed", **_box("the box in which the resolvent's response counts"))
    add("--tolerance", type=float, help="the reduced model's greatest error; default: 0.001")
    add("--action-weight", type=float, help="LQG's price of an action; default: 0.01")
    add("--sensor-noise", type=float, help="LQG's relative noise of the sensors; default: 0.1")
    add("--damping", type=float, help="LQG's damping ratio of the unstable modes; default: 0.1")
    add("--paraview", type=Path, metavar="FOLDER", help="write the fields into a new folder")
    group = parser.add_argument_group("in place of the eigenvalues").add_mutually_exclusive_group()
    for name, analysis in _ANALYSES.items():
        group.add_argument(flag_name(name), **analysis.flag)


def stability(arguments: Namespace) -> None:
    """Print the least stable modes, or the analysis that a flag asks for, and write its files."""
    spec = find_spec(arguments.id)
    config = config_of(arguments)
    name = next((name for name in _ANALYSES if _is_given(arguments, name)), None)
    _check_options(arguments, name)
    _check_values(arguments)
    _check_wavenumbers(arguments, name, scales_of(flow_of(spec, config)))
    batch = Batch.of(spec.kwargs["flow"], config.to_keywords(), shape=())
    if len(batch.setup.reynolds) > 1:
        raise InputError("stability takes one Reynolds number.")

    title = f"{spec.id} at Re {batch.physics.reynolds:g}, on {batch.setup.mesh.name}"
    if arguments.about == "mean":
        title += ", about the mean flow"
    model_at = partial(LinearModel, spec.id, batch, arguments.about or "steady")
    if name is None:
        mode_reports.report_modes(arguments, title, model_at)
        return
    report = _ANALYSES[name].report
    if report is None:
        mode_reports.report_multipliers(arguments, title, batch)
        return
    (wavenumber,) = arguments.wavenumber or [0]
    if wavenumber:
        title += f", at the wavenumber {wavenumber:g}"
    report(arguments, title, model_at(wavenumber))


def _is_given(arguments: Namespace, name: str) -> bool:
    value = getattr(arguments, name)
    return value is not None and value is not False


def _check_options(arguments: Namespace, name: str | None) -> None:
    """Refuse a flag that the chosen analysis would ignore. The eigenvalues have no name."""
    honoured = _ANALYSES[name].options if name else _OPTIONS_OF_EIGENVALUES
    for other in _ANALYSES.values():
        for option in other.options:
            if option in honoured or not _is_given(arguments, option):
                continue
            if name:
                raise InputError(f"{flag_name(name)} takes no {flag_name(option)}.")
            users = [flag_name(user) for user, each in _ANALYSES.items() if option in each.options]
            raise InputError(f"{flag_name(option)} needs {' or '.join(users)}.")


def _check_values(arguments: Namespace) -> None:
    """Refuse a bad value now, and not after the values before it have been computed."""
    if arguments.count is not None:
        count("--count", arguments.count)
    if not np.isfinite(arguments.shift or 0).all():
        raise InputError("--shift must be finite.")
    for name in ("frequency_response", "resolvent", "placement"):
        for omega in getattr(arguments, name) or []:
            signed_number(flag_name(name), omega)
    if len(arguments.placement or []) > 1:
        raise InputError("--placement takes at most one frequency.")
    for time in arguments.transient_growth or []:
        number("--transient-growth", time)
    if arguments.plot:
        check_new_png(arguments.plot)
    folder = arguments.paraview
    if folder and (folder.exists() or not folder.parent.is_dir()):
        raise InputError(f"--paraview must name a new folder in one that exists, not '{folder}'.")


def _check_wavenumbers(arguments: Namespace, name: str | None, scales: Scales) -> None:
    wavenumbers = arguments.wavenumber or [0]
    for wavenumber in wavenumbers:
        check_wavenumber("--wavenumber", wavenumber, scales)
    if name == "floquet" and 0 in wavenumbers:
        raise InputError(
            "--floquet needs --wavenumber, above 0: an attractor is stable within its plane."
        )
    if name and name != "floquet" and len(wavenumbers) > 1:
        raise InputError(f"{flag_name(name)} takes one --wavenumber.")
