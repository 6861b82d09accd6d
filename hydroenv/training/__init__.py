"""Training that can be resumed. To add a method, add a module here and a line to `METHODS`."""

# The classes are given by name, because they are slow to import.
METHODS = {
    "auto": f"{__name__}.auto.trainer:AutoTraining",
    "ppo": f"{__name__}.ppo:PPOTraining",
    "sac": f"{__name__}.sac:SACTraining",
    "gradient": f"{__name__}.gradient:GradientTraining",
}
DEFAULT_METHOD = "auto"
FALLBACK_METHOD = "ppo"
"""The method of a training that names none, if the default method cannot honour its settings."""
