"""The settings of an environment, and what they resolve to for one flow."""
