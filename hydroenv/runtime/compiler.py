"""Building C sources for this processor, once."""

import ctypes
import os
import platform
import shlex
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from hydroenv.runtime.cache import cached, digest
from hydroenv.runtime.errors import InstallationError

_NATIVE = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
# No fast-math: it would reorder sums, and remove the checks for NaN.
_FLAGS = ("-O3", _NATIVE, "-ffp-contract=fast", "-shared", "-fPIC")


def _compile(*arguments: str) -> str:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    try:
        process = subprocess.run(
            [*compiler, *arguments], input="", capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise InstallationError(
            f"The C compiler {compiler[0]!r} was not found: install GCC, or name another in CC."
        ) from None
    if process.returncode:
        raise InstallationError(f"The C compiler {compiler[0]!r} failed: {process.stderr.strip()}")
    return process.stdout


@cache
def _target() -> str:
    """The compiler's predefined macros, which name its version and the processor's features."""
    return "\n".join(sorted(_compile(_NATIVE, "-dM", "-E", "-x", "c", "-").splitlines()))


def target_key() -> str:
    return digest(_target())


def compiler_version() -> str:
    return _compile("--version").partition("\n")[0]


def vector_bytes() -> int:
    """The size of the vectors to compute on. Where registers hold 16, pairs of them serve."""
    return 64 if "__AVX512F__" in _target() else 32


def load_library(folder: Path, **macros: object) -> ctypes.CDLL:
    """A folder's sources as a loaded library, built with the macros. Its calls release the GIL."""
    flags = [*_FLAGS, *(f"-D{name}={value}" for name, value in macros.items())]
    files = sorted(folder.glob("*.[ch]"))
    sources = [str(file) for file in files if file.suffix == ".c"]
    name = f"{folder.name}-{digest(*(file.read_text() for file in files), _target(), *flags)}.so"

    def build() -> bytes:
        with TemporaryDirectory(prefix="hydroenv-") as scratch:
            _compile(*flags, *sources, "-o", str(library := Path(scratch) / name))
            return library.read_bytes()

    return cached("kernels", name, build, lambda path, _: ctypes.CDLL(str(path)))
