"""The program's operations as C kernels, with environments in the vector lanes."""

from hydroenv.stepping.engines.compiled.engine import CompiledEngine

__all__ = ["CompiledEngine"]
