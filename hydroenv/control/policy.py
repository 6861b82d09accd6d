"""A trained policy as plain arrays, and its file. Using one needs neither PyTorch nor pickle."""

import json
import os
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.ignored import once_ignored
from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.runtime.cache import read_record
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing
from hydroenv.tasks.windows import Windows

FORMAT = 2  # It adds the windows. A policy without any is still written as 1.
POLICY_FILE = "policy.npz"
MAX_BYTES = 100_000_000


@dataclass(frozen=True, eq=False)
class Policy:
    """A network with tanh between its layers, on normalised observations.

    Attributes:
        env_id, keywords: The environment that it was trained on.
        mean, scale, clip: It sees `(observation - mean) / scale`, clipped to this size.
        layers: The weights [out, in] and the biases of each.
        windows: If agents share it, what each sees of an observation. Each gives one action.
        command, minutes: For one that ships, the command that trained it, and its time on one core.
    """

    env_id: str
    keywords: dict[str, Any]
    mean: np.ndarray
    scale: np.ndarray
    clip: float
    layers: list[tuple[np.ndarray, np.ndarray]]
    windows: Windows | None = None
    command: str = ""
    minutes: float = 0.0

    @property
    def observation_size(self) -> int:
        return self.windows.size if self.windows else len(self.mean)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        """The mean action for an observation, or one for each of a batch's."""
        whole = self._checked(observation)
        seen = self.windows(whole) if self.windows else whole
        signal = ((seen - self.mean) / self.scale).clip(-self.clip, self.clip)
        for depth, (weights, biases) in enumerate(self.layers):
            # Not BLAS, whose bits depend on the batch and on the threads.
            inputs = np.tanh(signal) if depth else signal
            signal = np.einsum("oi,...i->...o", weights, inputs) + biases
        return (signal[..., 0] if self.windows else signal).clip(-1, 1)

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """As a Stable-Baselines3 policy, for its `evaluate_policy`. It gives the mean action."""
        return self(observation), None

    def check_fits(self, observations: Any, actions: Any, name: str = "The policy") -> None:
        """Raise unless those are the spaces of an environment that it can control."""
        shapes = (self.observation_size,), self(np.zeros(self.observation_size)).shape
        if shapes != (observations.shape, actions.shape):
            raise InputError(f"{name} does not fit the sensors and actuators of {self.env_id}.")

    def _checked(self, observation: ArrayLike) -> np.ndarray:
        try:
            values = np.asarray(observation).astype(float, order="C", casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(
                f"An observation is an array of real numbers, not {observation!r}."
            ) from None
        if values.shape[-1:] != (shape := (self.observation_size,)):
            raise InputError(
                f"This policy takes observations of the shape {shape}, or a batch of "
                f"them, not {values.shape}. Make its environment with "
                "gym.make(policy.env_id, **policy.keywords)."
            )
        if np.isnan(values).any():
            raise InputError("The observation holds a NaN.")
        return values

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"mean": self.mean, "scale": self.scale, "clip": self.clip}
        for depth, (weights, biases) in enumerate(self.layers):
            arrays |= {f"weights_{depth}": weights, f"biases_{depth}": biases}
        if self.windows:
            arrays |= {"windows": self.windows.entries, "observation_size": self.windows.size}
        arrays |= {"command": self.command, "minutes": self.minutes} if self.command else {}
        keywords, version = json.dumps(self.keywords), FORMAT if self.windows else 1
        with replacing(path) as file:
            np.savez(file, hydroenv_policy=version, env_id=self.env_id, keywords=keywords, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls._read(path)
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = str(error.strerror or error)
        except Exception:  # Each way of damaging an archive raises an error of another type.
            cause = "it is damaged, or was not written by `hydroenv train`"
        raise InputError(f"Cannot use the policy '{path}': {cause}.")

    @classmethod
    def _read(cls, path: Path) -> Self:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
            if max(unpacked, path.stat().st_size) > MAX_BYTES:
                raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        record = read_record(path.read_bytes())
        if record["hydroenv_policy"] > FORMAT:
            raise InputError(f"its format, {record['hydroenv_policy']}, needs a newer hydroenv")
        depth = sum(name.startswith("weights_") for name in record)
        policy = cls(
            env_id=str(record["env_id"]),
            keywords=dict(json.loads(record["keywords"])),
            mean=record["mean"],
            scale=record["scale"],
            clip=record["clip"],
            layers=[(record[f"weights_{i}"], record[f"biases_{i}"]) for i in range(depth)],
            windows=_windows(record),
            command=str(record.get("command", "")),
            minutes=float(record.get("minutes", 0)),
        )
        if "flow" in policy.keywords:  # It would name code to run.
            raise InputError("it tries to choose the flow itself")
        if ":" in policy.env_id:  # Gymnasium would import what stands before it.
            raise InputError("its id names a module to import")
        if not depth or not np.isfinite(policy(np.zeros(policy.observation_size))).all():
            raise InputError("its network gives no finite action")
        return replace(policy, keywords=_honoured(policy.env_id, policy.keywords))


def _honoured(env_id: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords without those that were once ignored, if the flow is known here."""
    try:
        flow = flow_of(find_spec(env_id), keywords)
    except InputError:
        return keywords
    ignored = once_ignored(keywords, flow)
    return {name: value for name, value in keywords.items() if name not in ignored}


def _windows(record: dict[str, Any]) -> Windows | None:
    if "windows" not in record:
        return None
    if not 0 < record["observation_size"] < MAX_BYTES // 8:
        raise InputError("its observation's size is past the limit")
    return Windows(record["windows"], int(record["observation_size"]))


def policy_file(path: str | os.PathLike[str]) -> Path:
    path = as_path("A policy", path)
    return path / POLICY_FILE if path.is_dir() else path
