"""The compiled engine: the program's operations as C kernels, with environments in vector lanes."""

from hydroenv.stepping.engines.compiled.engine import CompiledEngine

__all__ = ["CompiledEngine"]
