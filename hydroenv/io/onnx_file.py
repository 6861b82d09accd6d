"""A trained policy as an ONNX model. docs/files.md describes its inputs and outputs."""

import json
from functools import singledispatch
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from hydroenv.control.memory import Memory
from hydroenv.control.observer import Observer
from hydroenv.control.policy_memory import PolicyMemory
from hydroenv.io.policy_file import PolicyFile
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import replacing

require("onnx", extra="onnx")

import onnx  # noqa: E402
from onnx import helper, numpy_helper  # noqa: E402

_OPSET = 13  # An old one, so that the runtimes of laboratory computers have it.


class _Graph:
    """The nodes and constants of a model under construction. A value is known by its name.

    Args:
        dtype: The type in which the model computes.
    """

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *inputs: str, name: str = "", **attributes: object) -> str:
        """Add a node with one output, and return the output's name."""
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        node = helper.make_node(operator, inputs, [name])
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return name

    def numbers(self, values: ArrayLike) -> str:
        """Add a constant of real numbers."""
        return self._constant(np.asarray(values, dtype=self.dtype))

    def integers(self, values: ArrayLike) -> str:
        """Add a constant of indices or sizes."""
        return self._constant(np.asarray(values, dtype=np.int64))

    def cast(self, value: str, dtype: DTypeLike, name: str = "") -> str:
        """Convert a value to another type."""
        return self.apply("Cast", value, name=name, to=_tensor_type(dtype))

    def clip(self, value: str, limit: float) -> str:
        """Limit a value's size."""
        return self.apply("Clip", value, self.numbers(-limit), self.numbers(limit))

    def reshape(self, value: str, *sizes: int) -> str:
        """Reshape all axes but the first, which is the batch's."""
        return self.apply("Reshape", value, self.integers([0, *sizes]))

    def select(self, value: str, indices: ArrayLike, axis: int) -> str:
        """Take entries along an axis, as `numpy.take` does."""
        return self.apply("Gather", value, self.integers(indices), axis=axis)

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name


def write_onnx(policy: PolicyFile, path: Path, dtype: DTypeLike) -> None:
    """Write a policy as a model that computes in `dtype`, in one atomic step."""
    graph = _Graph(dtype)
    inputs = [_port("observation", np.float32, policy.observation_size)]
    outputs = [_port("action", np.float32, policy.action_size)]
    sensors = _normalised_sensors(graph, policy)
    if policy.memory is None:
        action = graph.clip(_network(graph, policy, sensors), 1)
    else:
        inputs.append(_port("state", dtype, policy.memory.state_size))
        outputs.append(_port("next_state", dtype, policy.memory.state_size))
        action = _step(policy.memory, graph, policy, sensors)
    graph.cast(action, np.float32, name="action")

    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "policy", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="hydroenv",
        producer_version=version("hydroenv"),
    )
    keywords = json.dumps(policy.config.to_json())
    helper.set_model_props(model, {"env_id": policy.env_id, "keywords": keywords})
    with replacing(path) as file:
        file.write(model.SerializeToString())


def _tensor_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _port(name: str, dtype: DTypeLike, size: int) -> onnx.ValueInfoProto:
    """Declare an input or an output of the shape [batch, size]."""
    return helper.make_tensor_value_info(name, _tensor_type(dtype), ["batch", size])


def _normalised_sensors(graph: _Graph, policy: PolicyFile) -> str:
    """Return [batch, agent, entry] each agent's normalised part of the observation."""
    observation = graph.cast("observation", graph.dtype)
    if policy.windows:
        # The index -1 in a window reads the zero that is appended here.
        padded = graph.apply("Pad", observation, graph.integers([0, 0, 0, 1]))
        sensors = graph.select(padded, policy.windows.entries % (policy.windows.size + 1), axis=1)
    else:
        sensors = graph.reshape(observation, 1, policy.observation_size)
    centred = graph.apply("Sub", sensors, graph.numbers(policy.mean))
    return graph.clip(graph.apply("Div", centred, graph.numbers(policy.scale)), policy.clip)


def _network(graph: _Graph, policy: PolicyFile, features: str) -> str:
    """Return the network's outputs [batch, actuator], for features [batch, agent, feature]."""
    activations = features
    for depth, (weights, biases) in enumerate(policy.layers):
        if depth > 0:
            activations = graph.apply("Tanh", activations)
        product = graph.apply("MatMul", activations, graph.numbers(weights.T))
        activations = graph.apply("Add", product, graph.numbers(biases))
    return graph.reshape(activations, policy.action_size)


@singledispatch
def _step(memory: PolicyMemory, graph: _Graph, policy: PolicyFile, sensors: str) -> str:
    """Return the action [batch, actuator] of a policy with memory, and add its "next_state"."""
    raise InputError(f"A model cannot hold a memory of the kind {type(memory).__name__}.")


@_step.register
def _step_with_observer(memory: Observer, graph: _Graph, policy: PolicyFile, sensors: str) -> str:
    predicted = graph.apply("MatMul", "state", graph.numbers(memory.transition.T))
    measured = graph.apply("MatMul", graph.reshape(sensors, -1), graph.numbers(memory.gain.T))
    estimate = graph.apply("Add", predicted, measured)
    action = graph.clip(_network(graph, policy, graph.reshape(estimate, 1, -1)), 1)
    graph.apply("Concat", estimate, action, name="next_state", axis=1)
    return action


@_step.register
def _step_with_filters(memory: Memory, graph: _Graph, policy: PolicyFile, sensors: str) -> str:
    indices = memory.unflatten(np.arange(memory.state_size))  # Of each part, in the flat state.
    phase = graph.select("state", indices.phase, axis=1)
    own_actions = graph.select("state", indices.actions.reshape(memory.agents, -1), axis=1)

    projected = graph.apply("MatMul", sensors, graph.numbers(memory.projection.T))
    levels = [graph.apply("Concat", projected, own_actions, axis=2)]
    for stage, rate in enumerate(memory.rates):
        previous = graph.select("state", indices.filters[:, stage], axis=1)
        change = graph.apply("Mul", graph.apply("Sub", levels[-1], previous), graph.numbers(rate))
        levels.append(graph.apply("Add", previous, change))
    feedback = _network(graph, policy, graph.apply("Concat", *levels, axis=2))

    # The cosine is taken as a shifted sine, since some runtimes have it in single precision only.
    phases = graph.apply("Add", phase, graph.numbers([0.25, 0]))
    waves = graph.apply("Sin", graph.apply("Mul", phases, graph.numbers(2 * np.pi)))
    open_loop = graph.apply("MatMul", waves, graph.numbers(memory.signal))
    action = graph.clip(graph.apply("Add", feedback, open_loop), 1)

    advanced = graph.apply("Add", phase, graph.numbers(memory.frequency))
    next_phase = graph.apply("Mod", advanced, graph.numbers(1), fmod=1)
    filters = graph.reshape(graph.apply("Concat", *levels[1:], axis=2), indices.filters.size)
    graph.apply("Concat", next_phase, action, filters, name="next_state", axis=1)
    return action
