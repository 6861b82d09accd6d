"""Analyses of whole flows: stability, periodic orbits and vortex shedding."""
