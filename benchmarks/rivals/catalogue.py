"""The rival solvers: how to install each, how to start it, and the settings at which it runs."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent


class Rival(NamedTuple):
    """Another solver.

    Attributes:
        module: The module that an interpreter must have in order to run it.
        flow: The key in `PROBLEMS` of the flow that it solves.
        driver: The interpreter's arguments that start its driver.
        settings: The driver's arguments, for each row of the table.
        installation: The commands that install it, and the flag that selects it.
    """

    name: str
    module: str
    flow: str
    driver: Sequence[str]
    settings: Sequence[str]
    installation: str

    def command(self, python: str, setting: str) -> list[str]:
        return [python, *self.driver, *setting.split()]

    def require(self, python: str) -> None:
        """Exit with the commands that install this solver, unless `python` has it."""
        code = f"import importlib.util as util; assert util.find_spec('{self.module}')"
        try:
            subprocess.run([python, "-c", code], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            problem = f"{python} is not an interpreter that has {self.name}."
            raise SystemExit(f"{problem} To install it:\n{self.installation}") from None


# The settings come from a search over orders, meshes and time steps. On meshes this coarse, the
# errors jump from one mesh to the next, and most neighbours of the first two miss by far or
# diverge. Their luck favours NGSolve. Another version's mesher may need another search.
NGSOLVE = Rival(
    name="NGSolve",
    module="ngsolve",
    flow="cylinder",
    driver=["-I", str(FOLDER / "ngsolve_cylinder.py")],
    settings=[
        "--order 4 --steps 33 --wall-edges 7 --wake-size 0.9 --wake -1 3.88 3.05"
        " --far-size 3.4 --grading 0.58",
        "--order 4 --steps 38 --wall-edges 8 --wake-size 0.7 --wake 1 3 1.6"
        " --far-size 2.5 --grading 0.5",
        "--order 4 --steps 72 --wall-edges 15 --wake-size 0.5 --wake -2 7 3.5"
        " --far-size 1.5 --grading 0.35",
    ],
    installation=(
        "    python3 -m venv ~/ngsolve && ~/ngsolve/bin/pip install ngsolve==6.2.2608 numpy\n"
        "Then pass --ngsolve ~/ngsolve/bin/python"
    ),
)

# RK222 is the cheapest scheme here. With 5 steps in a time unit, it diverges within 100 time units.
# The rolls are steady, so the step adds no error, which favours Dedalus.
DEDALUS = Rival(
    name="Dedalus",
    module="dedalus",
    flow="convection",
    driver=["-I", str(FOLDER / "dedalus_convection.py")],
    settings=[
        "--modes 28 12 --steps 6",
        "--modes 32 10 --steps 6",
        "--modes 48 24 --steps 14",
    ],
    installation=(
        "    micromamba create -y -p ~/dedalus -c conda-forge dedalus=3.0.5\n"
        "Then pass --dedalus ~/dedalus/bin/python"
    ),
)

# HydroGym's default step is 1/100. On `medium`, it keeps its accuracy up to 1/10.
HYDROGYM = Rival(
    name="HydroGym",
    module="hydrogym",
    flow="cylinder",
    driver=["-m", "benchmarks.rivals.hydrogym_driver"],
    settings=["--mesh coarse --steps 10", "--mesh medium --steps 10", "--mesh medium --steps 100"],
    installation=(
        "    ./run pip install --no-deps hydrogym==1.0.0 && ./run pip install huggingface_hub\n"
        "Then pass --hydrogym"
    ),
)
