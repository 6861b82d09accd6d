"""The torch engine, which runs the program's operations on any PyTorch device."""

from hydroenv.stepping.engines.torch.engine import TorchEngine

__all__ = ["TorchEngine"]
