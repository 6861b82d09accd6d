"""The commands that leave no run behind: `list`, `evaluate`, `stability` and `cache`."""

import inspect
from argparse import Namespace

import numpy as np

from hydroenv.analysis.stability import default_shifts, leading_modes
from hydroenv.cli.keywords import keywords_of
from hydroenv.envs.batch import Batch
from hydroenv.envs.registry import find_spec, prepare, registered
from hydroenv.evaluation import protocol
from hydroenv.flows import flow_maker
from hydroenv.runtime import cache
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.threads import one_core


def list_ids(arguments: Namespace) -> None:
    width = max(len(spec.id) for spec in registered())
    for spec in registered():
        summary = (inspect.getdoc(flow_maker(spec.kwargs["flow"])) or "").partition("\n")[0]
        print(f"{spec.id:{width}}  {summary}")


def evaluate(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("episodes", "steps", "plot")}
    result = protocol.evaluate(arguments.id, arguments.policy, **options, **keywords_of(arguments))
    print(result.to_json() if arguments.json else result)


def stability(arguments: Namespace) -> None:
    spec, shown, plot = find_spec(arguments.id), count("--count", arguments.count), arguments.plot
    if plot and (plot.exists() or plot.suffix.lower() != ".png" or not plot.parent.is_dir()):
        raise InputError(f"--plot must name a new .png file in a folder that exists, not '{plot}'.")
    if not np.isfinite(arguments.shift or 0).all():
        raise InputError("--shift must be finite.")
    batch = Batch.of(spec.kwargs["flow"], keywords_of(arguments), shape=())
    if len(batch.settings.reynolds) > 1:
        raise InputError("stability takes one Reynolds number.")
    shifts = arguments.shift or default_shifts(batch.settings.flow.action_interval)
    with one_core():
        model = batch.simulations.first.linear_model()
    values, modes = (found[:shown] for found in leading_modes(model, shifts))

    print(f"{spec.id} at Re {batch.physics.reynolds:g}, on {batch.settings.mesh.name}")
    print("growth rate   angular frequency")
    for value in values:
        print(f"{value.real:+11.4f}   {value.imag:17.4f}{'   unstable' * bool(value.real > 0)}")
    if plot:
        from hydroenv.output.plots import plot_modes

        plot_modes(plot, batch.physics.mesh.cut, values, modes[:, batch.physics.mesh.of_cut])
        print(f"plot: {plot}")


def show_cache(arguments: Namespace) -> None:
    print(cache.root())
    for section, size in cache.sizes().items():
        print(f"  {section:10}{size / 1e6:9.1f} MB")


def fill_cache(arguments: Namespace) -> None:
    for spec in [find_spec(id) for id in arguments.ids] or registered():
        prepare(spec.id, arguments.num_envs, **keywords_of(arguments))
    show_cache(arguments)


def clear_cache(arguments: Namespace) -> None:
    cache.clear_cache()
    show_cache(arguments)
