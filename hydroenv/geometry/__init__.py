"""Reading and checking users' meshes, and turning them into the solver's triangles."""
