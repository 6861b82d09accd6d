"""Caches, threads, errors and control values: what every other layer stands on."""
