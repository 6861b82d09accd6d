"""Compiling C sources for this processor, and caching the libraries."""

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
_FLAGS = ("-O3", _NATIVE, "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC", "-pthread")


def target_key() -> str:
    """Return a cache key for the compiler's version and the processor's features."""
    return digest(_predefined_macros())


def compiler_version() -> str:
    """Return the first line of the compiler's `--version`, or "none" if no compiler works."""
    try:
        return _run_compiler("--version").partition("\n")[0]
    except InstallationError:
        return "none"


def vector_bytes() -> int:
    """Return the size of the kernels' SIMD vectors: 64 bytes with AVX-512, and 32 otherwise.

    On a processor whose registers hold 16 bytes, a vector takes two registers.
    """
    try:
        has_avx512 = "__AVX512F__" in _predefined_macros()
    except InstallationError:
        has_avx512 = "avx512f" in processor.facts().get("flags", "").split()
    return 64 if has_avx512 else 32


def load_library(folder: Path, headers: Mapping[str, str], **macros: object) -> ctypes.CDLL:
    """Load the library built from a folder's C sources, compiling it unless it is cached.

    Calls into the library release the GIL.

    Args:
        folder: The folder with the `.c` and `.h` files.
        headers: The text of further headers, by file name.
        **macros: The preprocessor macros to define.
    """
    flags = [*_FLAGS, *(f"-D{name}={value}" for name, value in macros.items())]
    files = sorted(folder.glob("*.[ch]"))
    sources = [str(file) for file in files if file.suffix == ".c"]
    texts = [file.read_text() for file in files]
    key = digest(*texts, *headers.values(), processor.design(), *flags)
    name = _library_name(f"{folder.name}-{key}")

    def build() -> bytes:
        with TemporaryDirectory(prefix="hydroenv-") as scratch:
            for header, text in headers.items():
                Path(scratch, header).write_text(text)
            library = Path(scratch, name)
            _run_compiler(*flags, f"-I{scratch}", *sources, "-o", str(library))
            if not library.exists():
                raise _compiler_error("wrote no library")
            return library.read_bytes()

    return cached("kernels", name, build, lambda path, _: ctypes.CDLL(str(path)))


def _library_name(stem: str) -> str:
    """Return the file name of this compiler's build of a library.

    If no compiler works, return the name of a cached build by any compiler.
    """
    try:
        return f"{stem}-{target_key()}.so"
    except InstallationError as error:
        cached_name = last_used("kernels", f"{stem}-*.so")
        if cached_name is None:
            raise
        if isinstance(error, CompilerError):
            announce(f"{error} Meanwhile, a kernel from the cache serves.")
        return cached_name


@cache
def _predefined_macros() -> str:
    """Return the compiler's own macros, which name its version and the processor's features."""
    macros = _run_compiler(_NATIVE, "-dM", "-E", "-x", "c", "-")
    if "#define" not in macros:
        raise _compiler_error("does not act as one")
    return "\n".join(sorted(macros.splitlines()))


def _run_compiler(*arguments: str) -> str:
    """Run the compiler, and return its standard output."""
    try:
        command = [*shlex.split(_user_compiler() or "cc"), *arguments]
        process = subprocess.run(
            command, input="", capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise _compiler_error("was not found") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise _compiler_error(f"cannot be started ({cause})") from None
    if process.returncode:
        cause = process.stderr.strip() or f"status {process.returncode}"
        raise _compiler_error(f"failed ({cause})")
    return process.stdout


def _user_compiler() -> str:
    """Return the command in the variable CC, or "" if there is none."""
    return os.environ.get("CC", "").strip()


def _compiler_error(problem: str) -> InstallationError:
    """Return the error to raise. It is also an `InputError` if the user chose the compiler."""
    error_type = CompilerError if _user_compiler() else InstallationError
    compiler = _user_compiler() or "cc"
    return error_type(f"The C compiler {compiler!r} {problem}: install GCC, or name another in CC.")
