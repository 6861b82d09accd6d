"""`hydroenv.train`, and the run record from which the command can repeat its call."""

import gc
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec, short_name
from hydroenv.io.keywords_file import keywords_as_text
from hydroenv.io.run_inputs import input_files
from hydroenv.io.run_record import Record
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.errors import InputError, KeywordError
from hydroenv.runtime.pickling import name_of
from hydroenv.training import DEFAULT_METHOD
from hydroenv.training.loop import TrainingResult, run_training
from hydroenv.training.plan import HYPERPARAMETERS, Plan

_FILE_KEYWORDS = ("mesh", "start")
# Keywords of `gymnasium.make` or `make_vec` that a training cannot honour, with the reasons.
_REFUSED_KEYWORDS = {
    "max_episode_steps": "use episode_steps",
    "autoreset_mode": "the method decides how its episodes are reset",
    "comm": "it runs in one process",
}


class _DefaultName(str):
    """A method's name that the caller did not give."""


_UNNAMED_METHOD = _DefaultName(DEFAULT_METHOD)


def train(
    id: str,
    method: str = _UNNAMED_METHOD,
    seed: int = 0,
    steps: int | None = None,
    output: str | os.PathLike[str] | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> TrainingResult:
    """Train a policy, save it in a new folder, and evaluate it. This needs the extra `train`.

    The result is that of `hydroenv train` with the same settings. See docs/training.md.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        method: "auto", "ppo", "sac" or "gradient". If it is left out, a setting that "auto" cannot
            honour, such as `minibatch`, selects "ppo", and the report says so.
        seed: The seed of the whole training. The same call gives the same policy, bit for bit.
        steps: The actions to simulate, summed over the environments. The default is the method's.
            For "auto" this is a limit, and by default there is none.
        output: The folder in which the training's own folder is made; by default, "runs".
        resume: The folder of an earlier call with the same arguments, to go on where it stopped.
        keywords: The environment's keywords, and the method's hyperparameters, such as `num_envs`.
    """
    for name, reason in _REFUSED_KEYWORDS.items():
        if keywords.get(name) is not None:
            raise KeywordError(f"train has no keyword {name}: {reason}.")
    hyperparameters = {name: keywords.pop(name, None) for name in HYPERPARAMETERS}
    hyperparameters["steps"] = steps
    parent = as_path("output", "runs" if output is None else output)
    for name in _FILE_KEYWORDS:
        if _names_a_file(keywords.get(name)):  # The policy stores the path, for use anywhere.
            keywords[name] = as_path(name, keywords[name]).absolute()
    named_method = None if method is _UNNAMED_METHOD else method
    plan = Plan.of(id, Config.from_keywords(keywords), named_method, seed, hyperparameters)

    with TemporaryDirectory() as scratch:
        settings = _settings_to_record(plan, Path(scratch, "keywords.json"))
        if resume is None:
            name = short_name(find_spec(id))
            folder = Record.begin(parent, name, "train", plan.env_id, settings)
        else:
            folder = as_path("resume", resume)
            if output is not None and folder.resolve().parent != parent.resolve():
                raise InputError(f"The folder to resume is not in the output '{parent}'.")
            _check_same_training(folder, plan, settings)
    result = run_training(plan, folder)
    # Reference cycles hold the training's matrices, whose size Python's collector cannot see.
    gc.collect()
    return result


def _names_a_file(value: object) -> bool:
    """Return whether a keyword's value is a file's path, and not the name of a mesh or a start."""
    if not isinstance(value, str):
        return isinstance(value, os.PathLike)
    path = Path(value).expanduser()
    is_bare_word = value == path.stem
    return not is_bare_word and path.exists()


def _settings_to_record(plan: Plan, keywords_file: Path) -> dict[str, object]:
    """Return a training's settings as the command's flags. A `Path` is a file to keep a copy of.

    Args:
        keywords_file: Where to write the environment's other keywords, if there are any.
    """
    settings = plan.settings
    config = plan.config
    if "level" in config.flow_keywords:
        settings["level"] = config.flow_keywords["level"]
    if callable(config.cost):  # The user must type a function's name again, to import it.
        settings["cost"] = [name_of(config.cost)]
    for name in _FILE_KEYWORDS:
        if isinstance(getattr(config, name), Path):
            settings[name] = getattr(config, name)

    others = config.without(*settings)
    if others.to_json():
        keywords_file.write_text(keywords_as_text(others), encoding="utf-8")
        settings["keywords"] = keywords_file
    return settings


def _check_same_training(folder: Path, plan: Plan, settings: dict[str, object]) -> None:
    """Raise unless a folder holds the training that has these settings."""
    record = Record.load(folder)
    copies = {name: folder / file_name for name, file_name in record.inputs.items()}
    recorded = {"command": record.command, "id": record.id, **record.settings, **copies}
    requested = {"command": "train", "id": plan.env_id, **settings}

    def contents(name: str, value: object) -> object:
        if not isinstance(value, Path):
            return value
        return [file.read_bytes() for file in input_files(name, value)]

    differing = [
        name
        for name in recorded | requested
        if contents(name, recorded.get(name)) != contents(name, requested.get(name))
    ]
    if differing:
        raise InputError(
            f"The training in '{folder}' differs in: {', '.join(differing)}. Give train the "
            "arguments of the first call, or use `hydroenv train --resume`."
        )
