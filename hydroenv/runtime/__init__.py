"""The lowest layer: caches, files, threads, errors, and checks of input."""
