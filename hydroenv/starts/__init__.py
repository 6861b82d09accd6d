"""The states in which episodes begin.

They come from immutable solutions for each flow, mesh and Reynolds number. A solution ships with
the package, or is computed and cached when it is first needed.
"""
