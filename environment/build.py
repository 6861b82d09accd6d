"""Build the pinned environment in a folder, going on from the last finished stage.

`./run` calls this with the system's Python, so it uses the standard library alone.
"""

from __future__ import annotations

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
CONDA_PINS, PIP_PINS = HERE / "conda.txt", HERE / "pip.txt"


class Builder:
    """The stages of the build. Each can be run again after an interruption."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.prefix = home / "prefix"
        self.log = home / "build.log"
        self.label = ""

    def build(self) -> None:
        stages = [
            ("PETSc, MPI, compilers and PyTorch", self.conda, CONDA_PINS.read_text()),
            ("Firedrake's helpers", self.helpers, PIP_PINS.read_text()),
            ("h5py with MPI", self.h5py, ""),
            ("Firedrake", self.firedrake, ""),
            ("hydroenv", self.project, f"{HERE}{(HERE.parent / 'pyproject.toml').read_text()}"),
        ]
        # A stamp covers the inputs of the earlier stages too, since each stands on those.
        inputs = hashlib.sha256(bytes(self.prefix))
        for number, (title, stage, text) in enumerate(stages, start=1):
            inputs.update(text.encode())
            stamp = self.home / f"stage-{number}"
            if stamp.exists() and stamp.read_text() == inputs.hexdigest():
                continue
            for later in range(number, len(stages) + 1):
                (self.home / f"stage-{later}").unlink(missing_ok=True)
            self.label = f"[{number}/{len(stages)}] {title}"
            say(self.label)
            stage()
            stamp.write_text(inputs.hexdigest())

    def conda(self) -> None:
        lines = CONDA_PINS.read_text().splitlines()
        specs = [line for line in lines if line and not line.startswith("#")]
        if self.prefix.exists():
            shutil.rmtree(self.prefix)  # Half-linked or outdated; the downloads are cached.
        tool = shutil.which("micromamba") or shutil.which("conda")
        if tool:
            channel = ["--override-channels", "--channel", "conda-forge"]
            self.call(tool, "create", "--yes", "--prefix", self.prefix, *channel, *specs)
        else:
            scratch = self.home / "rattler"
            python = scratch / "bin" / "python"
            self.call(sys.executable, "-m", "venv", "--clear", scratch)
            self.call(python, "-m", "pip", "install", "--constraint", PIP_PINS, "py-rattler")
            self.call(python, HERE / "rattle.py", self.prefix, *specs)
            shutil.rmtree(scratch)
        self.name_mpi_compiler()

    def name_mpi_compiler(self) -> None:
        # PyOP2 knows GCC only if `mpicc --version` starts with "gcc". OMPI_CC would do, but
        # Gymnasium strips it from its workers. The file is a hard link into the package cache.
        wrapper = self.prefix / "share" / "openmpi" / "mpicc-wrapper-data.txt"
        text = re.sub(r"(?m)^compiler=.*$", "compiler=gcc", wrapper.read_text())
        wrapper.unlink()
        wrapper.write_text(text)

    def helpers(self) -> None:
        self.pip("petsctools", "libsupermesh", "firedrake-rtree")

    def h5py(self) -> None:
        # No published build matches PETSc's HDF5. A cached wheel would point at another prefix.
        flags = ["--no-cache-dir", "--no-build-isolation", "--no-deps", "--no-binary", "h5py"]
        # It is only glue around HDF5, and optimising it would double the wait.
        self.pip(*flags, "h5py", variables=("CC=mpicc", "CFLAGS=-O0 -g0"))

    def firedrake(self) -> None:
        self.pip("--no-cache-dir", "--no-build-isolation", "firedrake")

    def project(self) -> None:
        self.pip(
            "--no-build-isolation",
            "--editable",
            f"{HERE.parent}[firedrake,train,onnx,control,torch,torchrl,examples,dev]",
        )

    def pip(self, *arguments: str, variables: tuple[str, ...] = ()) -> None:
        inside = ["bash", HERE / "inside", self.prefix, "env", *variables]
        self.call(*inside, "python", "-m", "pip", "install", "--constraint", PIP_PINS, *arguments)

    def call(self, *command: str | Path) -> None:
        """Run a command into the log, with a sign of life while it lasts."""
        start = time.monotonic()
        with self.log.open("a") as log:
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            while process.returncode is None:
                try:
                    process.wait(timeout=20)
                except subprocess.TimeoutExpired:
                    say(f"{self.label}: still at work after {time.monotonic() - start:.0f} s")
        if process.returncode:
            say(*self.log.read_text(errors="replace").splitlines()[-20:])
            sys.exit(f"{self.label} failed. The log is {self.log}; the same command resumes.")


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def main(home: Path) -> None:
    if re.search(r"\s", str(home)):
        sys.exit(f"The compilers cannot live in '{home}': set HYDROENV_ENVIRONMENT to a folder "
                 "whose path has no space.")  # fmt: skip
    home.mkdir(parents=True, exist_ok=True)
    say(f"Setting up {home}: about 5 GB and five to ten minutes, once.")
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (home / "recipe").unlink(missing_ok=True)
        Builder(home).build()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except KeyboardInterrupt:
        sys.exit("Interrupted; the same command resumes.")
