"""The scheme as a fixed list of operations on one array, with environments in the vector lanes."""

from hydroenv.stepping.engines.compiled.engine import CompiledEngine

__all__ = ["CompiledEngine"]
