"""CUDA graphs. A time step is a few hundred short kernels, which a graph launches in one call."""

from collections.abc import Callable
from threading import Lock

import torch

TensorFunction = Callable[..., list[torch.Tensor]]

_capture_lock = Lock()  # PyTorch allows one capture at a time in a process.


class Graphs:
    """A maker of graphs that share their temporary memory, and so must never run at once."""

    def __init__(self, device: torch.device) -> None:
        self.memory_pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream(device)

    def __call__(self, function: TensorFunction) -> TensorFunction:
        """Return a function that has the same effects and results, but replays a graph.

        The function must take tensors of fixed shapes, and must never wait for the device.
        """
        return _Replay(function, self)


class _Replay:
    """A function that runs as usual at its first call, and replays a graph at every later call."""

    def __init__(self, function: TensorFunction, graphs: Graphs) -> None:
        self._function = function
        self._graphs = graphs
        self._graph: torch.cuda.CUDAGraph | None = None
        # The graph reads its arguments from these tensors, and leaves its results in those.
        self._arguments: list[torch.Tensor] = []
        self._results: list[torch.Tensor] = []

    def __call__(self, *arguments: torch.Tensor) -> list[torch.Tensor]:
        if self._graph is None:
            with _capture_lock:
                return self._run_and_capture(arguments)
        for stored, argument in zip(self._arguments, arguments, strict=True):
            stored.copy_(argument)
        self._graph.replay()
        return [result.clone() for result in self._results]

    def _run_and_capture(self, arguments: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
        """Run the function, and then record it. Recording runs nothing on the device.

        The run compiles the kernels and uploads the matrices, which a capture could not do.
        """
        self._arguments = [argument.clone() for argument in arguments]
        callers_stream = torch.cuda.current_stream()
        stream = self._graphs.stream
        stream.wait_stream(callers_stream)
        try:
            with torch.cuda.stream(stream):
                results = self._function(*self._arguments)
        finally:
            callers_stream.wait_stream(stream)

        graph = torch.cuda.CUDAGraph()
        # In a stricter mode, the capture would fail if the garbage collector freed another graph,
        # or if another thread of the user's program allocated memory.
        with torch.cuda.graph(graph, self._graphs.memory_pool, stream, "relaxed"):
            self._results = self._function(*self._arguments)
        self._graph = graph
        return results
