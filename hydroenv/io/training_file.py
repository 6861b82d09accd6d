"""The file of a training: a checkpoint of its batch, with the learner in the group "training"."""

from pathlib import Path

from hydroenv.io import hdf5

TRAINING_FILE = "training.h5"
EPISODE_COLUMNS = "steps", "environment", "length", "return"
"""The columns stored for each finished episode. "steps" is the training's step count at its end."""


def training_minutes(folder: Path) -> float:
    """Return the processor time, in minutes, of the training that a folder holds."""
    with hdf5.reading(folder / TRAINING_FILE, "training") as file:
        return hdf5.array(file, "training/seconds", (), float).item() / 60
