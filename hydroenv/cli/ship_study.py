"""Ship a study's finished runs as baselines: ./run python -m hydroenv.cli.ship_study FOLDER ..."""

import sys
from pathlib import Path

from hydroenv.studies.baselines import ship
from hydroenv.studies.folder import stored_runs


def ship_study(folder: Path) -> None:
    """Add a folder's runs to those in the package. The study may still be running."""
    for line in ship(stored_runs(folder)):
        print(line)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship_study(Path(name))
