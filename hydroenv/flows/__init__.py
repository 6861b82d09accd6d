"""The built-in flows. To add a flow, add a file here and a line in `registry.py`."""
