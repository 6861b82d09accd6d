"""The built-in flows. A new one is a file here, and a line in `registry.py`."""
