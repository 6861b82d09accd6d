"""Meshes: as users have them, and as the triangles that the solver needs."""
