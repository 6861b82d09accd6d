"""A reader for each format of mesh files. `registry.py` lists them."""
