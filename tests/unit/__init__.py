"""Single parts: meshes and their formats, settings, costs, sensors, files and caches."""
