"""States as HDF5 files. docs/files.md describes the format."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.fields import LEVELS, Layout
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import FLAT, Planes
from hydroenv.geometry.cells import MAX_CELLS
from hydroenv.geometry.periodic import PeriodicTriangulation
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.io import checkpoint_v1, hdf5
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing
from hydroenv.spec.span import Span
from hydroenv.starts.transfer import misfit
from hydroenv.stepping.state import BaseFlow, State

FORMAT = 3
# The state's attributes that are one number for each environment, with their types.
_NUMBERS: dict[str, type] = dict.fromkeys(["reynolds", "time", "dt", "rate"], float)
_NUMBERS |= {"noise_seed": int, "safe_steps": int, "rolled_back": bool}
# The datasets of those attributes that the format calls by another name.
_DATASET_NAMES = {"safe_steps": "slack", "rolled_back": "wary"}
_SPAN = {"length": float, "planes": int}
_RANGES = {"time": (0, 1e12), "dt": (1e-12, 1e12), "rate": (0, 1e30), "noise_seed": (0, 2**63)}


def save(
    path: Path, state: State, settings: Mapping[str, Any], extra: Mapping[str, Any] | None = None
) -> None:
    """Write a state, and any arrays that its owner wants kept with it, in one atomic step."""
    (base_flows, base_flow_index), layout = (
        np.unique(state.base_flow, return_inverse=True),
        state.fields[0].layout,
    )
    mesh, span = layout.mesh, layout.span
    arrays = {
        **{v.name: [layout.view(f.values, v) for f in state.fields] for v in layout.variables},
        **{_DATASET_NAMES.get(name, name): getattr(state, name) for name in [*_NUMBERS, "control"]},
        "physics": state.physics.astype(bytes),
        "wind": [base_flow.velocity for base_flow in base_flows],
        "wind_index": base_flow_index,
        "mesh/vertices": mesh.cut.nodes[: mesh.cut.num_vertices],
        "mesh/triangles": mesh.cut.cells[:, :3].astype(np.int32),
        **({"mesh/periods": mesh.periods, "mesh/joined": mesh.of_cut} if len(mesh.periods) else {}),
        **({"span/length": span.length, "span/planes": span.count} if span else {}),
        "settings": np.bytes_(json.dumps(settings, default=str)),
    }
    keys = {
        "geometry": mesh.key,
        "variables": " ".join(layout.shapes),
        "actuation": state.actuation[0],
    }
    # In memory first, as HDF5 does not recover from a full disk.
    with h5py.File(image := io.BytesIO(), "w", libver=hdf5.VERSIONS) as file:
        file.attrs["hydroenv_checkpoint"] = FORMAT
        file.attrs["written_by"] = np.bytes_(version("hydroenv"))
        file.attrs.update({name: np.bytes_(key) for name, key in keys.items()})
        for name, values in {**arrays, **(extra or {})}.items():
            file.create_dataset(name, data=values, fletcher32=np.ndim(values) > 0)
    with replacing(path) as draft:
        draft.write(image.getbuffer())


def load(path: Path, setup: Setup, physics: Physics, batch_size: int) -> State:
    """The state in a file, of no more environments than the batch's, whatever the file declares."""
    with hdf5.reading(path, "checkpoint") as file:
        if "hydroenv_checkpoint" not in file.attrs:
            raise InputError("it was not written by `save`")
        if (found := int(file.attrs["hydroenv_checkpoint"])) > FORMAT:
            raise InputError(f"its format, {found}, needs a newer hydroenv")
        (count,), base_flows = hdf5.dataset(file, "time").shape, len(hdf5.dataset(file, "wind"))
        if count not in (1, batch_size) or base_flows > count:
            raise InputError(
                f"it declares {max(count, base_flows):,} environments, not {batch_size}"
            )

        def read(name: str, shape: tuple[int, ...], kind: Any = float) -> np.ndarray:
            values = hdf5.array(file, name, shape, kind)
            least, most = _RANGES.get(name, (-1e15, 1e15))
            if values.dtype.kind in "fi" and not ((least <= values) & (values <= most)).all():
                raise InputError(f"its {name!r} holds values that no flow has")
            return values

        if found == 1:
            if physics.span:
                raise InputError("it is from a flow with other fields")
            layout, parts = checkpoint_v1.read_parts(file, read, setup, physics)
        else:
            layout = _layout(file, physics)
            parts = {"physics": read("physics", (count,), "S20").astype(str)}
        parts["control"] = read("control", (count, physics.num_actions))
        parts |= {
            name: read(_DATASET_NAMES.get(name, name), (count,), kind)
            for name, kind in _NUMBERS.items()
            if name not in parts
        }
        if found > 1 and layout.mesh is physics.mesh:
            parts["physics"] = _keys_on_our_mesh(file, parts["physics"], parts["reynolds"], physics)
        variables = {
            v.name: parts.pop(v.name)
            if v.name in parts
            else read(
                v.name,
                (count, *[LEVELS] * v.has_history, *layout.shapes[v.name], *layout.span.shape),
            )
            for v in layout.variables
        }
        distinct = read("wind", (base_flows, *layout.shapes["velocity"]))
        state = State(
            fields=np.array(
                [layout.fields(**{k: x[i] for k, x in variables.items()}) for i in range(count)]
            ),
            base_flow=np.array(list(map(BaseFlow.of, distinct)))[read("wind_index", (count,), int)],
            perturbation=np.full(count, _stated_perturbation(file)),
            actuation=np.full(count, file.attrs["actuation"].decode()),
            **parts,
        )
        if cause := misfit(state, physics):
            raise InputError(f"it is from {cause}")
        return state


def _stated_perturbation(file: h5py.File) -> float:
    keywords = json.loads(hdf5.dataset(file, "settings")[()])["keywords"]
    return float(keywords.get("perturbation", 0))


def _keys_on_our_mesh(
    file: h5py.File, keys: np.ndarray, reynolds: np.ndarray, physics: Physics
) -> np.ndarray:
    """Return the states' keys, with ours for one that differs only by its mesh's last bits."""
    geometry = file.attrs["geometry"].decode()
    if geometry != physics.mesh.key:
        for ours in map(physics.at, np.unique(reynolds)):
            keys = np.where(keys == ours.key_on(geometry), ours.key, keys)
    return keys


def _layout(file: h5py.File, physics: Physics) -> Layout:
    """That of the flow which wrote the file."""
    mesh = physics.mesh
    if file.attrs["variables"].decode().split() != list(physics.layout.shapes) or (
        "span" in file
    ) != bool(physics.span):
        raise InputError("it is from a flow with other fields")
    if file.attrs["geometry"].decode() != mesh.key:
        vertices, cells = (
            len(hdf5.dataset(file, f"mesh/{name}")) for name in ("vertices", "triangles")
        )
        if cells > MAX_CELLS or vertices > 3 * cells:
            raise InputError(f"its mesh is past the limit of {MAX_CELLS:,} cells")
        points = hdf5.array(file, "mesh/vertices", (vertices, 2), float)
        mesh = Triangulation(points, hdf5.array(file, "mesh/triangles", (cells, 3), int), {})
        if count := len(physics.mesh.periods):
            joined = hdf5.array(file, "mesh/joined", (len(mesh.nodes),), int)
            if not np.array_equal(np.unique(joined), np.arange(len(np.unique(joined)))):
                raise InputError("its 'mesh/joined' skips some nodes")
            periods = hdf5.array(file, "mesh/periods", (count, 2), float)
            mesh = PeriodicTriangulation(mesh, joined, periods)
        if mesh.rounded_key == physics.mesh.rounded_key:  # Ours, as another machine computes it.
            mesh = physics.mesh
    boundary_nodes = min(hdf5.dataset(file, "reaction").shape[1], len(mesh.nodes))
    return replace(physics.layout, mesh=mesh, boundary_nodes=boundary_nodes, span=_span(file))


def _span(file: h5py.File) -> Planes:
    if "span" not in file:
        return FLAT
    length, planes = (hdf5.array(file, f"span/{k}", (), kind) for k, kind in _SPAN.items())
    span = Span(length=length.item(), planes=planes.item())
    return Planes(span.length, span.planes)
