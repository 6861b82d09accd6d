"""What is measured of a flow. A new quantity is a file here, and a line in `registry.py`."""
