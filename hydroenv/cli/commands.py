"""The short commands: `list`, `evaluate` and `cache`."""

import inspect
from argparse import Namespace

from hydroenv.cli.keywords import config_of
from hydroenv.cli.train import prepare_default_training
from hydroenv.envs.registry import find_spec, prepare, registered, two_dimensional
from hydroenv.evaluation import protocol
from hydroenv.runtime import cache
from hydroenv.spec.source import flow_maker


def list_ids(arguments: Namespace) -> None:
    width = max(len(spec.id) for spec in registered())
    for spec in registered():
        summary = (inspect.getdoc(flow_maker(spec.kwargs["flow"])) or "").partition("\n")[0]
        print(f"{spec.id:{width}}  {summary}")


def evaluate(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("episodes", "steps", "plot")}
    keywords = config_of(arguments).to_keywords()
    result = protocol.evaluate(arguments.id, arguments.policy, **options, **keywords)
    print(result.to_json() if arguments.json else result)


def show_cache(arguments: Namespace) -> None:
    print(cache.root())
    for section, size in cache.sizes().items():
        print(f"  {section:10}{size / 1e6:9.1f} MB")


def fill_cache(arguments: Namespace) -> None:
    for spec in [find_spec(id) for id in arguments.ids] or two_dimensional():
        config = config_of(arguments, spec)
        prepare(spec.id, arguments.num_envs, **config.to_keywords())
        prepare_default_training(spec, config)
    show_cache(arguments)


def clear_cache(arguments: Namespace) -> None:
    cache.clear_cache()
    show_cache(arguments)
