"""Trained policies: how one acts, and those that ship with the built-in ids."""
