"""The Firedrake engine: the scheme as UFL forms, which take the compiled engine's step."""

from hydroenv.stepping.engines.firedrake.engine import FiredrakeEngine

__all__ = ["FiredrakeEngine"]
