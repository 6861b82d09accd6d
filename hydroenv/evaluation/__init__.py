"""One protocol by which any controller is judged, and its result."""
