"""The file of a training: a checkpoint of its batch, with the learner in the group "training"."""

from pathlib import Path

from hydroenv.io import hdf5

TRAINING_FILE = "training.h5"
EPISODE_COLUMNS = "steps", "environment", "length", "return"
"""What is kept of each episode that has ended. The steps are the training's, at that end."""


def minutes_spent(folder: Path) -> float:
    """Return the processor's time in the training that a folder holds."""
    with hdf5.reading(folder / TRAINING_FILE, "training") as file:
        return hdf5.array(file, "training/seconds", (), float).item() / 60
