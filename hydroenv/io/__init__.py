"""The stored formats: checkpoints, policies, recordings, run records and tables of probes."""
