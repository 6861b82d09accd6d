"""The program's operations on any of PyTorch's devices."""

from hydroenv.stepping.engines.torch.engine import TorchEngine

__all__ = ["TorchEngine"]
