"""Building C sources for this processor, once."""

import ctypes
import os
import platform
import shlex
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from hydroenv.runtime import processor
from hydroenv.runtime.cache import cached, digest, last_used
from hydroenv.runtime.errors import CompilerError, InstallationError
from hydroenv.runtime.progress import announce

_NATIVE = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
# No fast-math: it would reorder sums, and remove the checks for NaN.
_FLAGS = ("-O3", _NATIVE, "-ffp-contract=fast", "-shared", "-fPIC", "-pthread")


def target_key() -> str:
    return digest(_target())


def compiler_version() -> str:
    try:
        return _compile("--version").partition("\n")[0]
    except InstallationError:
        return "none"


def vector_bytes() -> int:
    """The size of the vectors to compute on. Where registers hold 16, pairs of them serve."""
    try:
        is_wide = "__AVX512F__" in _target()
    except InstallationError:
        is_wide = "avx512f" in processor.facts().get("flags", "").split()
    return 64 if is_wide else 32


def load_library(folder: Path, headers: Mapping[str, str], **macros: object) -> ctypes.CDLL:
    """A folder's sources as a loaded library, built with the macros and with further headers, by
    name. Its calls release the GIL."""
    flags = [*_FLAGS, *(f"-D{name}={value}" for name, value in macros.items())]
    files = sorted(folder.glob("*.[ch]"))
    sources = [str(file) for file in files if file.suffix == ".c"]
    key = digest(
        *(file.read_text() for file in files), *headers.values(), processor.design(), *flags
    )
    name = _library_name(f"{folder.name}-{key}")

    def build() -> bytes:
        with TemporaryDirectory(prefix="hydroenv-") as scratch:
            for header, text in headers.items():
                Path(scratch, header).write_text(text)
            _compile(*flags, f"-I{scratch}", *sources, "-o", str(library := Path(scratch) / name))
            if not library.exists():
                raise _failure("wrote no library")
            return library.read_bytes()

    return cached("kernels", name, build, lambda path, _: ctypes.CDLL(str(path)))


def _library_name(stem: str) -> str:
    """That of this compiler's build; or where none works, of any compiler's in the cache."""
    try:
        return f"{stem}-{target_key()}.so"
    except InstallationError as error:
        if (name := last_used("kernels", f"{stem}-*.so")) is None:
            raise
        if isinstance(error, CompilerError):
            announce(f"{error} Meanwhile, a kernel from the cache serves.")
        return name


@cache
def _target() -> str:
    """The compiler's predefined macros, which name its version and the processor's features."""
    macros = _compile(_NATIVE, "-dM", "-E", "-x", "c", "-")
    if "#define" not in macros:
        raise _failure("does not act as one")
    return "\n".join(sorted(macros.splitlines()))


def _compile(*arguments: str) -> str:
    try:
        command = [*shlex.split(_named() or "cc"), *arguments]
        process = subprocess.run(
            command, input="", capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise _failure("was not found") from None
    except (OSError, ValueError) as error:
        raise _failure(f"cannot be started ({getattr(error, 'strerror', error)})") from None
    if process.returncode:
        raise _failure(f"failed ({process.stderr.strip() or f'status {process.returncode}'})")
    return process.stdout


def _named() -> str:
    return os.environ.get("CC", "").strip()


def _failure(what: str) -> InstallationError:
    kind = CompilerError if _named() else InstallationError
    return kind(f"The C compiler {_named() or 'cc'!r} {what}: install GCC, or name another in CC.")
