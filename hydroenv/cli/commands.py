"""The short commands: `list`, `evaluate` and `cache`."""

import inspect
from argparse import Namespace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hydroenv.cli import pd
from hydroenv.cli.keywords import config_of
from hydroenv.config.config import Config
from hydroenv.config.summary import TaskSummary
from hydroenv.envs.registry import find_spec, prepare, registered, two_dimensional
from hydroenv.evaluation import protocol
from hydroenv.evaluation.candidate import PolicyChoice
from hydroenv.runtime import cache
from hydroenv.runtime.errors import InputError
from hydroenv.spec.source import flow_maker
from hydroenv.training.plan import prepare_default_training

POLICY_HELP = (
    "shipped, classical, open-loop, pd, none, the path of a saved policy, or MODULE:NAME of a "
    "function or a model"
)


def list_ids(arguments: Namespace) -> None:
    """Print a line for each registered id, with its task's summary, sensors, cost and episode."""
    width = max(len(spec.id) for spec in registered())
    for spec in registered():
        make_flow = flow_maker(spec.kwargs["flow"])
        summary = (inspect.getdoc(make_flow) or "").partition("\n")[0]
        task = TaskSummary.of(make_flow())
        print(
            f"{spec.id:{width}}  {summary} Sensors: {task.sensors}. Cost: {task.cost}. "
            f"Episode: {task.episode}."
        )


def evaluate(arguments: Namespace) -> None:
    """Evaluate a policy, and print the result as a table or as JSON."""
    config, policy = config_and_policy(arguments)
    result = protocol.evaluate(
        arguments.id,
        policy,
        episodes=arguments.episodes,
        wrappers=[_imported("wrapper", name) for name in arguments.wrappers],
        steps=arguments.steps,
        plot=arguments.plot,
        **config.to_keywords(),
    )
    print(result.to_json() if arguments.json else result)


def config_and_policy(arguments: Namespace) -> tuple[Config, PolicyChoice]:
    """Return the environment's keywords and the policy that the flags of an evaluation give."""
    config = config_of(arguments)
    if pd.is_requested(arguments):
        return pd.config_and_controller(find_spec(arguments.id), arguments, config)
    return config, policy_of(arguments.policy)


def policy_of(text: str) -> PolicyChoice:
    """Return what --policy names: an imported object for MODULE:NAME, or else the text itself."""
    if ":" in text and not Path(text).exists() and not Path(text).is_absolute():
        return _imported("policy", text)
    return text


def _imported(kind: str, name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the {kind} {name!r} ({error}): is it on PYTHONPATH?"
        ) from None


def show_cache(arguments: Namespace) -> None:
    """Print the cache's folder, and the size of each of its sections."""
    print(cache.root())
    for section, size in cache.sizes().items():
        print(f"  {section:10}{size / 1e6:9.1f} MB")


def fill_cache(arguments: Namespace) -> None:
    """Cache what it takes to run and to train on some ids, by default every flow in 2D."""
    specs = [find_spec(id) for id in arguments.ids] or two_dimensional()
    for spec in specs:
        config = config_of(arguments, spec)
        prepare(spec.id, arguments.num_envs, **config.to_keywords())
        prepare_default_training(spec.id, config)
    show_cache(arguments)


def clear_cache(arguments: Namespace) -> None:
    """Empty the cache, and print what is left."""
    cache.clear_cache()
    show_cache(arguments)
