"""Training that can be resumed. A new method is a file here, and a line in `METHODS`."""

# By name, as they are slow to import.
METHODS = {
    "ppo": f"{__name__}.ppo:PPOTraining",
    "sac": f"{__name__}.sac:SACTraining",
    "gradient": f"{__name__}.gradient:GradientTraining",
}
