"""How a flow is declared: its meshes, boundaries, inputs, bodies and task."""
