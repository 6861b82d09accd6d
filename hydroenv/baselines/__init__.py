"""The controllers that ship with the built-in ids: a classical one, and a trained policy."""
