"""Measurements of whole runs."""
