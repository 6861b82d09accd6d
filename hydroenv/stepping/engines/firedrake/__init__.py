"""The scheme as UFL forms, stepped by Firedrake: the plain twin of the compiled engine."""

from hydroenv.stepping.engines.firedrake.engine import FiredrakeEngine

__all__ = ["FiredrakeEngine"]
