"""Meshes around bodies in a stream: from the bodies' outlines to triangles.

Points are complex numbers x + iy throughout this folder, and outlines run counter-clockwise.
"""
