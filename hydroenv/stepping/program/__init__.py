"""One step of the scheme as a list of operations on one array, for any engine to interpret."""
