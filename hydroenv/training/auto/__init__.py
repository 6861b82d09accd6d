"""The method "auto", which has no table of flows. `trainer.py` puts its stages in order."""
