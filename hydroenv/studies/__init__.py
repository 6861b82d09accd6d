"""Studies of many tasks, methods and seeds, and datasets for offline learning."""
