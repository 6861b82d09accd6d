"""Training that can be resumed. A new method is a file here, and a line in `METHODS`."""

from pathlib import Path

from hydroenv.runtime import hdf5

TRAINING_FILE = "training.h5"

# By name, as they are slow to import.
METHODS = {
    "ppo": f"{__name__}.ppo:PPOTraining",
    "sac": f"{__name__}.sac:SACTraining",
    "gradient": f"{__name__}.gradient:GradientTraining",
}


def minutes_spent(folder: Path) -> float:
    """The processor's time in the training that a folder holds."""
    with hdf5.reading(folder / TRAINING_FILE, "training") as file:
        return hdf5.array(file, "training/seconds", (), float).item() / 60
