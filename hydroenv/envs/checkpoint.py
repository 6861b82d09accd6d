"""States as HDF5 files. docs/files.md describes the format."""

import io
import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hydroenv.fem.problem import Problem
from hydroenv.runtime import hdf5
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing
from hydroenv.stepping.ipcs import LEVELS
from hydroenv.stepping.state import Fields, State, Wind

FORMAT = 1
_KEYS = ("geometry", "physics", "actuation")
_COUNTS = ("noise_seed", "calm", "wind_index")
_RANGES = {"time": (0, 1e12), "dt": (1e-12, 1e12), "rate": (0, 1e30), "noise_seed": (0, 2**63)}


def save(
    path: Path, state: State, settings: Mapping[str, Any], extra: Mapping[str, Any] | None = None
) -> None:
    """Write a state, and any arrays that its owner wants kept with it, in one atomic step."""
    winds, wind_index = np.unique(state.wind, return_inverse=True)
    arrays = {
        **{
            part: [getattr(fields, part) for fields in state.fields]
            for part in ("velocity", "potential", "pressure")
        },
        **{name: getattr(state, name) for name in ("time", "dt", "control", "readings", "rate")},
        "noise_seed": state.noise_seed,
        "calm": state.calm,
        "wind": [wind.velocity for wind in winds],
        "wind_index": wind_index,
        "settings": np.bytes_(json.dumps(settings, default=str)),
    }
    # In memory first, as HDF5 does not recover from a full disk.
    with h5py.File(image := io.BytesIO(), "w", libver=hdf5.VERSIONS) as file:
        file.attrs.update(hydroenv_checkpoint=FORMAT, written_by=np.bytes_(version("hydroenv")))
        file.attrs.update({key: np.bytes_(getattr(state, key)[0]) for key in _KEYS})
        for name, values in {**arrays, **(extra or {})}.items():
            file.create_dataset(name, data=values, fletcher32=np.ndim(values) > 0)
    with replacing(path) as draft:
        draft.write(image.getbuffer())


def load(path: Path, problem: Problem, batch_size: int) -> State:
    """The state in a file. It is never larger than the batch's own, whatever the file declares."""
    with hdf5.reading(path, "checkpoint") as file:
        if "hydroenv_checkpoint" not in file.attrs:
            raise InputError("it was not written by `save`")
        if (found := int(file.attrs["hydroenv_checkpoint"])) > FORMAT:
            raise InputError(f"its format, {found}, needs a newer hydroenv")
        keys = {key: file.attrs[key].decode() for key in _KEYS}
        if keys["geometry"] != problem.mesh.key:
            raise InputError("it is from another mesh, or another flow")
        (count,), winds = hdf5.dataset(file, "time").shape, len(hdf5.dataset(file, "wind"))
        if count not in (1, batch_size) or winds > count:
            raise InputError(f"it declares {max(count, winds):,} environments, not {batch_size}")
        arrays = {
            name: hdf5.array(file, name, shape, int if name in _COUNTS else float)
            for name, shape in _shapes(problem, count, winds).items()
        }
        state = _state(arrays, keys)
        if misfit := state.misfit(problem):
            raise InputError(f"it is from {misfit}")
        return state


def _shapes(problem: Problem, count: int, winds: int) -> dict[str, tuple[int, ...]]:
    nodes, vertices = len(problem.mesh.nodes), problem.mesh.num_vertices
    return dict.fromkeys(["time", "dt", "rate", *_COUNTS], (count,)) | {
        "velocity": (count, LEVELS, nodes, 2),
        "potential": (count, LEVELS, vertices),
        "pressure": (count, vertices),
        "control": (count, len(problem.limits)),
        "readings": (count, problem.readings.size),
        "wind": (winds, nodes, 2),
    }


def _state(arrays: dict[str, np.ndarray], keys: dict[str, str]) -> State:
    for name, values in arrays.items():
        least, most = _RANGES.get(name, (-1e15, 1e15))
        if not ((least <= values) & (values <= most)).all():
            raise InputError(f"its {name!r} holds values that no flow has")
    velocity, potential, pressure, winds, wind_index = map(
        arrays.pop, ["velocity", "potential", "pressure", "wind", "wind_index"]
    )
    histories = np.concatenate([velocity.reshape(len(velocity), LEVELS, -1), potential], axis=2)
    return State(
        fields=np.array(list(map(Fields.of, histories, pressure))),
        wind=np.array(list(map(Wind.of, winds)))[wind_index],
        **arrays,
        **{name: np.full(len(velocity), key) for name, key in keys.items()},
    )
