"""Compiling C sources for this processor, and caching the libraries.

The compiler is the one that the variable CC names. Without CC it is the Clang of the package
ziglang, which pip installs with hydroenv. The machine's own `cc` is never used unasked, so
installing or upgrading it changes no result.
"""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from hydroenv.runtime import processor
from hydroenv.runtime.cache import cached, digest, last_used
from hydroenv.runtime.errors import CompilerError, InstallationError
from hydroenv.runtime.progress import announce

_NATIVE = "-march=native" if platform.machine() in ("x86_64", "AMD64") else "-mcpu=native"
# No fast-math: it would reorder sums, and remove the checks for NaN.
_FLAGS = ("-O3", _NATIVE, "-ffp-contract=fast", "-fno-math-errno", "-shared", "-fPIC", "-pthread")


def target_key() -> str:
    """Return a cache key for the compiler's version and the processor's features."""
    return digest(_predefined_macros())


def compiler_version() -> str:
    """Return the first line of the compiler's `--version`, or "none" if no compiler works."""
    try:
        version = _run_compiler("--version").partition("\n")[0]
    except InstallationError:
        return "none"
    return version if _user_compiler() else f"ziglang's {version}"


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
    texts = [file.read_text(encoding="utf-8") for file in files]
    key = digest(*texts, *headers.values(), processor.design(), *flags)
    name = _library_name(f"{folder.name}-{key}")

    def build() -> bytes:
        with TemporaryDirectory(prefix="hydroenv-") as scratch:
            for header, text in headers.items():
                Path(scratch, header).write_text(text, encoding="utf-8")
            library = Path(scratch, name)
            linker_flags = [] if _user_compiler() else zig_linker_flags(sys.platform)
            _run_compiler(*flags, f"-I{scratch}", *sources, *linker_flags, "-o", str(library))
            if not library.exists():
                raise _compiler_error("wrote no library")
            return library.read_bytes()

    return cached("kernels", name, build, lambda path, _: ctypes.CDLL(str(path)))


def zig_linker_flags(system: str) -> list[str]:
    """Return the flags with which Zig links a library on a system, named as in `sys.platform`.

    Zig builds a C library before it first links one, which takes up to a minute. So the kernels are
    linked without one, and find their few functions in Python's process.
    """
    flags = ["-nostdlib", "-s"]
    if system == "win32":  # There, a library must name the source of every function.
        flags += ["-rtlib=compiler-rt", "-lkernel32", "-Wl,--entry=on_load"]
    return flags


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
    # Zig's cache is empty each time. So it needs no home folder, and compilers share no files.
    with TemporaryDirectory(prefix="hydroenv-") as scratch:
        variables = os.environ | {"ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}
        try:
            process = subprocess.run(
                [*_command(), *arguments],
                env=variables,
                input="",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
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


def _command() -> list[str]:
    """Return the words that start the compiler."""
    compiler = _user_compiler()
    if compiler:
        # A program's path may have spaces and backslashes, which splitting would destroy.
        return [compiler] if shutil.which(compiler) else shlex.split(compiler)
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        raise _compiler_error("was not found")
    return [str(Path(package.origin).with_name("zig")), "cc"]


def _user_compiler() -> str:
    """Return the command in the variable CC, or "" if there is none."""
    return os.environ.get("CC", "").strip()


def _compiler_error(problem: str) -> InstallationError:
    """Return the error to raise. It is also an `InputError` if the user chose the compiler."""
    compiler = _user_compiler()
    if compiler:
        return CompilerError(
            f"The C compiler {compiler!r} {problem}: name GCC or Clang in CC, or unset it."
        )
    return InstallationError(
        f"The C compiler of the package ziglang {problem}: install that package again, or name "
        "GCC or Clang in CC."
    )
