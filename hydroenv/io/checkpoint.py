"""States as HDF5 files. docs/files.md describes the format."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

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
from hydroenv.stepping.state import NO_ATTRACTOR, BaseFlow, State

FORMAT = 4
# The state's attributes that are one number for each environment, with their types.
_SCALAR_TYPES: dict[str, type] = {
    "reynolds": float,
    "time": float,
    "dt": float,
    "rate": float,
    "noise_seed": int,
    "safe_steps": int,
    "rolled_back": bool,
}
# The datasets of those attributes that the format calls by another name. The format also calls
# the base flows "wind".
_DATASET_NAMES = {"safe_steps": "slack", "rolled_back": "wary"}
# A value outside its dataset's range shows that the file is damaged.
_RANGES = {"time": (0, 1e12), "dt": (1e-12, 1e12), "rate": (0, 1e30), "noise_seed": (0, 2**63)}
_DEFAULT_RANGE = (-1e15, 1e15)


def save(
    path: Path,
    state: State,
    settings: Mapping[str, Any],
    extra: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Write a state in one atomic step.

    Args:
        path: The file to create or replace.
        state: The state of one or more environments.
        settings: The environment's id and keywords, which are stored as JSON.
        extra: Further arrays to store with the state, by their datasets' names.
    """
    layout = state.fields[0].layout
    datasets = _state_datasets(state) | _geometry_datasets(layout)
    datasets["settings"] = np.bytes_(json.dumps(settings, default=str))
    datasets.update(extra or {})

    image = io.BytesIO()  # In memory first, as HDF5 does not recover from a full disk.
    with h5py.File(image, "w", libver=hdf5.VERSIONS) as file:
        file.attrs["hydroenv_checkpoint"] = FORMAT
        file.attrs["written_by"] = np.bytes_(version("hydroenv"))
        file.attrs["geometry"] = np.bytes_(layout.mesh.key)
        file.attrs["variables"] = np.bytes_(" ".join(layout.shapes))
        file.attrs["actuation"] = np.bytes_(state.actuation[0])
        for name, values in datasets.items():
            file.create_dataset(name, data=values, fletcher32=np.ndim(values) > 0)
    with replacing(path) as draft:
        draft.write(image.getbuffer())


def _state_datasets(state: State) -> dict[str, ArrayLike]:
    """Return the datasets that hold a state. A base flow that is shared is stored once."""
    layout = state.fields[0].layout
    datasets: dict[str, ArrayLike] = {}
    for variable in layout.variables:
        datasets[variable.name] = [layout.view(fields.values, variable) for fields in state.fields]
    for name in [*_SCALAR_TYPES, "control", "attractor"]:
        datasets[_DATASET_NAMES.get(name, name)] = getattr(state, name)
    datasets["physics"] = state.physics.astype(bytes)
    base_flows, base_flow_index = np.unique(state.base_flow, return_inverse=True)
    datasets["wind"] = [base_flow.velocity for base_flow in base_flows]
    datasets["wind_index"] = base_flow_index
    return datasets


def _geometry_datasets(layout: Layout) -> dict[str, ArrayLike]:
    """Return the datasets that hold the mesh and any span."""
    mesh = layout.mesh
    datasets: dict[str, ArrayLike] = {
        "mesh/vertices": mesh.cut.nodes[: mesh.cut.num_vertices],
        "mesh/triangles": mesh.cut.cells[:, :3].astype(np.int32),
    }
    if len(mesh.periods):
        datasets["mesh/periods"] = mesh.periods
        datasets["mesh/joined"] = mesh.node_of_cut_node
    if layout.span:
        datasets["span/length"] = layout.span.length
        datasets["span/planes"] = layout.span.count
    return datasets


def load(path: Path, setup: Setup, physics: Physics, batch_size: int) -> State:
    """Return the state in a checkpoint of any format so far.

    The file must hold one environment or `batch_size` of them. Sizes are checked before any values
    are read, so a file cannot exhaust the memory by what it declares.

    Raises:
        InputError: If the file is damaged, or if its state does not suit the flow.
    """
    with hdf5.reading(path, "checkpoint") as file:
        file_format = read_format(file)
        count = _count_environments(file, batch_size)
        # `parts` collects the arguments of `State`. From format 1 it also gets the variable
        # "reaction", which is moved into the fields below.
        if file_format == 1:
            if physics.span:
                raise InputError("it is from a flow with other fields")
            read = partial(_read_checked, file)
            layout, parts = checkpoint_v1.read_parts(file, read, setup, physics)
        else:
            layout = _read_layout(file, physics)
            parts = {"physics": _read_checked(file, "physics", (count,), "S20").astype(str)}

        parts["control"] = _read_checked(file, "control", (count, physics.num_actions))
        for name, dtype in _SCALAR_TYPES.items():
            if name not in parts:
                parts[name] = _read_checked(file, _DATASET_NAMES.get(name, name), (count,), dtype)
        parts["attractor"] = np.full(count, NO_ATTRACTOR)
        if "attractor" in file:
            parts["attractor"] = _read_checked(file, "attractor", (count,), int)
        if file_format > 1 and layout.mesh is physics.mesh:
            parts["physics"] = _translate_keys(file, parts["physics"], parts["reynolds"], physics)

        rebuilt_variables = {v.name: parts.pop(v.name) for v in layout.variables if v.name in parts}
        state = State(
            fields=_read_fields(file, layout, count, rebuilt_variables),
            base_flow=_read_base_flows(file, layout, count),
            perturbation=np.full(count, _read_perturbation(file)),
            actuation=np.full(count, file.attrs["actuation"].decode()),
            **parts,
        )
        cause = misfit(state, physics)
        if cause:
            raise InputError(f"it is from {cause}")
        return state


def read_format(file: h5py.File) -> int:
    """Return the number of the file's format, which must be one that this release can read."""
    if "hydroenv_checkpoint" not in file.attrs:
        raise InputError("it was not written by `save`")
    file_format = int(file.attrs["hydroenv_checkpoint"])
    if file_format > FORMAT:
        raise InputError(f"its format, {file_format}, needs a newer hydroenv")
    return file_format


def _count_environments(file: h5py.File, batch_size: int) -> int:
    """Return the number of environments in the file, which must be 1 or `batch_size`."""
    (count,) = hdf5.dataset(file, "time").shape
    base_flow_count = len(hdf5.dataset(file, "wind"))
    if count not in (1, batch_size) or base_flow_count > count:
        raise InputError(
            f"it declares {max(count, base_flow_count):,} environments, not {batch_size}"
        )
    return count


def _read_checked(
    file: h5py.File, name: str, shape: tuple[int, ...], dtype: DTypeLike = float
) -> np.ndarray:
    """Return a dataset's values, which must have this shape and lie in the dataset's range."""
    values = hdf5.array(file, name, shape, dtype)
    low, high = _RANGES.get(name, _DEFAULT_RANGE)
    if values.dtype.kind in "fi" and not ((low <= values) & (values <= high)).all():
        raise InputError(f"its {name!r} holds values that no flow has")
    return values


def _read_fields(
    file: h5py.File, layout: Layout, count: int, rebuilt_variables: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Return each environment's `Fields`. `rebuilt_variables` are those that an old file lacks."""
    variables = dict(rebuilt_variables)
    for variable in layout.variables:
        if variable.name not in variables:
            levels = (LEVELS,) if variable.has_history else ()
            shape = (count, *levels, *layout.shapes[variable.name], *layout.span.shape)
            variables[variable.name] = _read_checked(file, variable.name, shape)
    fields = []
    for index in range(count):
        fields.append(layout.fields(**{name: values[index] for name, values in variables.items()}))
    return np.array(fields)


def _read_base_flows(file: h5py.File, layout: Layout, count: int) -> np.ndarray:
    """Return each environment's `BaseFlow`, from the distinct base flows and an index into them."""
    shape = (len(hdf5.dataset(file, "wind")), *layout.shapes["velocity"])
    velocities = _read_checked(file, "wind", shape)
    base_flows = np.array([BaseFlow.of(velocity) for velocity in velocities])
    return base_flows[_read_checked(file, "wind_index", (count,), int)]


def _read_perturbation(file: h5py.File) -> float:
    """Return the keyword `perturbation` of the environment that wrote the file."""
    keywords = json.loads(hdf5.dataset(file, "settings")[()])["keywords"]
    return float(keywords.get("perturbation", 0))


def _translate_keys(
    file: h5py.File, keys: np.ndarray, reynolds: np.ndarray, physics: Physics
) -> np.ndarray:
    """Return the stored physics keys as they are on the flow's present mesh.

    Another machine may compute the same mesh with other last bits, and so with another key. A
    stored key that differs for this reason alone is replaced by this machine's key.
    """
    stored_mesh_key = file.attrs["geometry"].decode()
    if stored_mesh_key != physics.mesh.key:
        for candidate in map(physics.at, np.unique(reynolds)):
            keys = np.where(keys == candidate.key_on(stored_mesh_key), candidate.key, keys)
    return keys


def _read_layout(file: h5py.File, physics: Physics) -> Layout:
    """Return the layout of the flow that wrote the file. Its mesh and span may be other ones."""
    has_same_variables = file.attrs["variables"].decode().split() == list(physics.layout.shapes)
    has_span = "span" in file
    if not has_same_variables or has_span != bool(physics.span):
        raise InputError("it is from a flow with other fields")
    mesh = physics.mesh
    if file.attrs["geometry"].decode() != mesh.key:
        stored_mesh = _read_mesh(file, period_count=len(mesh.periods))
        # With the same rounded key, it is the flow's mesh as another machine computes it.
        if stored_mesh.rounded_key != mesh.rounded_key:
            mesh = stored_mesh
    # The stored mesh has no boundary conditions, so the count comes from the stored reaction. The
    # cap keeps a damaged file from declaring a huge one.
    boundary_nodes = min(hdf5.dataset(file, "reaction").shape[1], len(mesh.nodes))
    return replace(physics.layout, mesh=mesh, boundary_nodes=boundary_nodes, span=_read_span(file))


def _read_mesh(file: h5py.File, period_count: int) -> Triangulation:
    """Return the stored mesh, which must be periodic in `period_count` directions."""
    vertex_count = len(hdf5.dataset(file, "mesh/vertices"))
    cell_count = len(hdf5.dataset(file, "mesh/triangles"))
    if cell_count > MAX_CELLS or vertex_count > 3 * cell_count:
        raise InputError(f"its mesh is past the limit of {MAX_CELLS:,} cells")
    vertices = hdf5.array(file, "mesh/vertices", (vertex_count, 2), float)
    triangles = hdf5.array(file, "mesh/triangles", (cell_count, 3), int)
    mesh = Triangulation(vertices, triangles, {})
    if not period_count:
        return mesh
    joined = hdf5.array(file, "mesh/joined", (len(mesh.nodes),), int)
    node_numbers = np.unique(joined)
    if not np.array_equal(node_numbers, np.arange(len(node_numbers))):
        raise InputError("its 'mesh/joined' skips some nodes")
    periods = hdf5.array(file, "mesh/periods", (period_count, 2), float)
    return PeriodicTriangulation(mesh, joined, periods)


def _read_span(file: h5py.File) -> Planes:
    """Return the planes of the stored span, or `FLAT` if the flow had no span."""
    if "span" not in file:
        return FLAT
    length = hdf5.array(file, "span/length", (), float).item()
    planes = hdf5.array(file, "span/planes", (), int).item()
    span = Span(length=length, planes=planes)  # `Span` checks the two numbers.
    return Planes(span.length, span.planes)
