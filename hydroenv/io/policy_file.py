"""A trained policy as a NumPy archive. docs/files.md describes the format."""

import json
import os
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hydroenv.config.config import Config
from hydroenv.control.policy_memory import PolicyMemory
from hydroenv.io.memory_entries import entries_of, read_memory
from hydroenv.runtime.cache import read_arrays
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing
from hydroenv.tasks.windows import Windows

FORMAT = 4
POLICY_FILE = "policy.npz"
MAX_BYTES = 100_000_000


@dataclass(frozen=True, eq=False)
class PolicyFile:
    """The contents of a policy's file: a network with tanh between its layers.

    Attributes:
        env_id, config: The environment that the policy was trained on.
        mean, scale, clip: The normalised sensors are `(observation - mean) / scale`, clipped to
            ±clip.
        layers: The weights [out, in] and the biases of each layer.
        windows: If agents share the network, the part of an observation that each agent sees.
        memory: What the policy remembers. The network reads the memory's features, or without a
            memory the normalised sensors.
        command, minutes: For a shipped policy, the command that trained it, and the training's
            time on one core.
        file_format: The version of the format that the policy was read from.
    """

    env_id: str
    config: Config
    mean: np.ndarray
    scale: np.ndarray
    clip: float
    layers: list[tuple[np.ndarray, np.ndarray]]
    windows: Windows | None = None
    memory: PolicyMemory | None = None
    command: str = ""
    minutes: float = 0.0
    file_format: int = FORMAT

    @property
    def observation_size(self) -> int:
        """The number of values in one environment's whole observation."""
        return self.windows.size if self.windows else len(self.mean)

    @property
    def action_size(self) -> int:
        """The number of values in one environment's action."""
        last_weights, _ = self.layers[-1]
        return _count_agents(self.windows) * len(last_weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy in one atomic step."""
        entries: dict[str, Any] = {
            "hydroenv_policy": FORMAT,
            "env_id": self.env_id,
            "keywords": json.dumps(self.config.to_json()),
            "mean": self.mean,
            "scale": self.scale,
            "clip": self.clip,
        }
        for index, (weights, biases) in enumerate(self.layers):
            entries[f"weights_{index}"] = weights
            entries[f"biases_{index}"] = biases
        if self.windows:
            entries["windows"] = self.windows.entries
            entries["observation_size"] = self.windows.size
        if self.memory:
            entries |= entries_of(self.memory)
        if self.command:
            entries["command"] = self.command
            entries["minutes"] = self.minutes
        with replacing(as_path("path", path)) as file:
            np.savez(file, **entries)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of any format so far, or raise an `InputError` that says what is wrong."""
        try:
            return cls._read(path)
        except InputError as error:
            cause = str(error).removesuffix(".")
        except OSError as error:
            cause = str(error.strerror or error)
        except Exception:  # Each way of damaging an archive raises an error of another type.
            cause = "it is damaged, or was not written by `hydroenv train`"
        raise InputError(f"Cannot use the policy '{path}': {cause}.")

    @classmethod
    def _read(cls, path: Path) -> Self:
        with zipfile.ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if max(unpacked_bytes, path.stat().st_size) > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        entries = read_arrays(path.read_bytes())
        if entries["hydroenv_policy"] > FORMAT:
            raise InputError(f"its format, {entries['hydroenv_policy']}, needs a newer hydroenv")
        env_id = str(entries["env_id"])
        if ":" in env_id:  # Gymnasium would import the module named before the colon.
            raise InputError("its id names a module to import")
        layer_count = sum(name.startswith("weights_") for name in entries)
        windows = _read_windows(entries)
        return cls(
            env_id=env_id,
            config=Config.from_json(dict(json.loads(entries["keywords"]))),
            mean=entries["mean"],
            scale=entries["scale"],
            clip=entries["clip"],
            layers=[(entries[f"weights_{i}"], entries[f"biases_{i}"]) for i in range(layer_count)],
            windows=windows,
            memory=_read_memory(entries, _count_agents(windows)),
            command=str(entries.get("command", "")),
            minutes=float(entries.get("minutes", 0)),
            file_format=int(entries["hydroenv_policy"]),
        )


def policy_file(path: str | os.PathLike[str]) -> Path:
    """Return the path of a policy, given either that path or the folder of its training."""
    path = as_path("A policy", path)
    return path / POLICY_FILE if path.is_dir() else path


def _read_windows(entries: dict[str, Any]) -> Windows | None:
    """Return the agents' windows in an archive, or None if the policy is not for agents."""
    if "windows" not in entries:
        return None
    if not 0 < entries["observation_size"] < MAX_BYTES // 8:
        raise InputError("its observation's size is past the limit")
    return Windows(entries["windows"], int(entries["observation_size"]))


def _count_agents(windows: Windows | None) -> int:
    return len(windows.entries) if windows else 1


def _read_memory(entries: dict[str, Any], agents: int) -> PolicyMemory | None:
    """Return the memory in an archive, or None if the policy has none."""
    memory = read_memory(entries, agents)
    if memory and memory.state_size > MAX_BYTES // 8:
        raise InputError("its memory's size is past the limit")
    return memory
