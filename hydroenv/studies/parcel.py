"""A case on its way to a worker, with the user's flow, cost, mesh and checkpoints inside."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from inspect import Parameter, Signature, signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import Config
from hydroenv.config.mesh_choice import mesh_at
from hydroenv.envs.registry import flow_of
from hydroenv.flows.registry import record_of
from hydroenv.geometry.mesh import Mesh, as_mesh
from hydroenv.io.run_inputs import copy_input
from hydroenv.open_loop.task_key import setup_of
from hydroenv.spec.flow import Flow
from hydroenv.spec.source import flow_maker
from hydroenv.studies.case import Case, absolute_mesh, checkpoints_of


class _Input(NamedTuple):
    """A checkpoint, or a mesh with all of its files.

    Attributes:
        entry: The relative path that stands for the whole.
        contents: The bytes of each file, by its relative path.
    """

    entry: str
    contents: dict[str, bytes]

    @classmethod
    def read(cls, kind: str, path: Path) -> Self:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            entry = copy_input(kind, path, folder)
            files = [file for file in folder.rglob("*") if file.is_file()]
            return cls(entry, {f.relative_to(folder).as_posix(): f.read_bytes() for f in files})

    def write(self, folder: Path) -> Path:
        for name, data in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return folder / self.entry


class _OwnFlow(NamedTuple):
    """A user's flow, as its function returned it on the driver. That function may read files.

    Attributes:
        spec: The flow's entry in Gymnasium's registry, without the function.
        defaults: The default of each of the function's keywords.
    """

    flow: Flow
    spec: EnvSpec
    defaults: dict[str, object]


@dataclass(frozen=True, eq=False)
class Parcel:
    """All that a worker needs to pose a case, even if it shares no file with the driver.

    Attributes:
        own_flow: None for a built-in flow, which every worker has.
        inputs: The files that the case reads, by their paths on the driver.
    """

    case: Case
    own_flow: _OwnFlow | None
    inputs: Mapping[str, _Input]

    @classmethod
    def of(cls, case: Case) -> Self:
        """Read the files of a case, and make its flow."""
        setup = setup_of(case.id, case.config)
        own_flow = _own_flow(case)
        meshes = [case.config.mesh] if isinstance(case.config.mesh, Mesh) else []
        if own_flow:
            listed = own_flow.flow.meshes
            chosen = mesh_at(setup.flow, case.config.mesh, setup.reynolds)
            # Any other mesh is checked against the default one.
            names = [next(iter(listed)), *([chosen] if isinstance(chosen, str) else [])]
            meshes += [as_mesh(listed[name]) for name in names]

        mesh_paths = {path for mesh in meshes for path in (mesh.source, mesh.tags)}
        kinds = {path: "mesh" for path in mesh_paths if isinstance(path, Path) and path.exists()}
        kinds |= dict.fromkeys(checkpoints_of(setup), "start")
        inputs = {str(path): _Input.read(kind, path) for path, kind in kinds.items()}
        return cls(case, own_flow, inputs)

    @contextmanager
    def opened(self) -> Iterator[Config]:
        """Write the files and register the flow for a block, and yield the keywords for them."""
        with TemporaryDirectory(prefix="hydroenv-study-") as scratch:
            copies = {
                path: entry.write(Path(scratch, str(number)))
                for number, (path, entry) in enumerate(self.inputs.items())
            }
            with _registered(self.own_flow, copies):
                yield _config_on_copies(self.case.config, copies)


def _own_flow(case: Case) -> _OwnFlow | None:
    spec = gym.spec(case.id)
    source = spec.kwargs["flow"]
    record = record_of(case.id)
    if record is not None and source == record.source:
        return None
    flow = flow_of(spec, case.config)
    meshes = {name: absolute_mesh(as_mesh(mesh)) for name, mesh in flow.meshes.items()}
    parameters = signature(flow_maker(source)).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return _OwnFlow(replace(flow, meshes=meshes), replace(spec, kwargs={}), defaults)


@contextmanager
def _registered(own_flow: _OwnFlow | None, copies: Mapping[str, Path]) -> Iterator[None]:
    """Give a user's flow its id during a block. A worker's thread may share the registry."""
    if own_flow is None:
        yield
        return
    flow, spec, defaults = own_flow
    meshes = {name: _mesh_on_copies(as_mesh(mesh), copies) for name, mesh in flow.meshes.items()}
    make_flow = _function_returning(replace(flow, meshes=meshes), defaults)
    previous = gym.registry.get(spec.id)
    gym.registry[spec.id] = replace(spec, kwargs={"flow": make_flow})
    try:
        yield
    finally:
        if previous is None:
            del gym.registry[spec.id]
        else:
            gym.registry[spec.id] = previous


def _function_returning(flow: Flow, defaults: Mapping[str, object]) -> Callable[..., Flow]:
    """Return a stand-in for a flow's function, whose keywords have been applied already."""

    def make_flow(**keywords: object) -> Flow:
        return flow

    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=default)
        for name, default in defaults.items()
    ]
    make_flow.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return make_flow


def _config_on_copies(config: Config, copies: Mapping[str, Path]) -> Config:
    if isinstance(config.mesh, Mesh):
        config = replace(config, mesh=_mesh_on_copies(config.mesh, copies))
    if isinstance(config.start, list):
        starts = [copies[str(one)] if isinstance(one, Path) else one for one in config.start]
        config = replace(config, start=starts)
    return config


def _mesh_on_copies(mesh: Mesh, copies: Mapping[str, Path]) -> Mesh:
    if isinstance(mesh.source, Path):
        mesh = replace(mesh, source=copies.get(str(mesh.source), mesh.source))
    return replace(mesh, tags=copies.get(str(mesh.tags), mesh.tags))
