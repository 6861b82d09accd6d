"""The protocol by which any controller is evaluated, and its result."""
