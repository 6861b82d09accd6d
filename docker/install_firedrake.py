"""Compile Firedrake into the full image's environment, by the stages that ./run uses.

Run it from the top of the checkout, as `python -m docker.install_firedrake`.
"""

import os
from pathlib import Path

from environment.build import Builder

if __name__ == "__main__":
    builder = Builder(Path(os.environ["CONDA_PREFIX"]).parent)
    builder.label = "Firedrake"
    builder.name_mpi_compiler()
    builder.helpers()
    builder.h5py()
    builder.firedrake()
