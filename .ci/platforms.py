"""Run the wheel on Arm under qemu and on Windows under Wine, and compare with this machine.

    python .ci/platforms.py FOLDER [arm] [windows]

This needs x86-64 Linux 6.7 or later, micromamba, and Debian's qemu-user, wine and wine64. Each
platform gets its own Python from conda-forge and its own wheels, with the compiler among them.
Wine cannot run that compiler: see wine_compiler.py.
FOLDER takes about 4 GB. A second run in it downloads nothing.
"""

import atexit
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from wheels import ROOT, pip_for

EMULATED = ["arm", "windows"]
PYTHON = "3.11"  # Later versions ask Windows about itself in a way that Wine 8 cannot answer.
# The first bytes of an Arm program, and the mask of those that matter, in binfmt_misc's notation.
ARM_MAGIC = r"\x7fELF\x02\x01\x01" + r"\x00" * 9 + r"\x02\x00\xb7\x00"
ARM_MASK = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"


@dataclass(frozen=True)
class Platform:
    """An installation of hydroenv, and the way to start its Python.

    Attributes:
        name: The platform's name in `wheels.TAGS`.
        home: The folder with its Python, its packages and its cache.
        command: The words that start its Python.
        variables: The environment variables that the command needs.
    """

    name: str
    home: Path
    command: list[str]
    variables: dict[str, str]

    def install(self, wheel: Path) -> None:
        """Install the wheel, and empty the cache. Dependencies are installed only once."""
        packages = self.home / "packages"
        flags = ["--upgrade", "--no-deps"] if packages.exists() else ["pytest", "colorama"]
        flags += ["--no-compile", "--no-warn-conflicts"]
        pip_for(self.name, PYTHON, "install", "--target", packages, wheel, *flags)
        shutil.rmtree(self.home / "cache", ignore_errors=True)

    @property
    def environment(self) -> dict[str, str]:
        """All the variables of the platform's Python. Nothing comes from the caller's."""
        return {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self.home / "packages"),
            "HYDROENV_CACHE_DIR": str(self.home / "cache"),
            "OMP_NUM_THREADS": "1",
        } | self.variables

    def run(self, *arguments: str | Path, cwd: Path) -> None:
        """Run the platform's Python and print its output, or exit if it fails."""
        command = [*self.command, *map(str, arguments)]
        # Under Wine, Python can use pipes as its standard streams, but not files.
        result = subprocess.run(
            command, cwd=cwd, env=self.environment, input=b"", capture_output=True
        )
        print(result.stdout.decode(errors="replace"), end="", flush=True)
        if result.returncode:
            sys.exit(f"{result.stderr.decode(errors='replace')}\nFailed on {self.name}.")


def linux(home: Path) -> Platform:
    prefix = conda_python(home, "linux-64")
    return Platform("linux", home, [str(prefix / "bin" / "python")], {})


def arm(home: Path) -> Platform:
    """Return Arm under qemu.

    Python starts the compiler, which starts itself. So the kernel must hand Arm programs to qemu.
    That rule is set in a new user namespace, which needs no root and leaves the machine as it is.
    """
    prefix = conda_python(home, "linux-aarch64", "sysroot_linux-aarch64=2.28")
    rules = home / "binfmt"
    rules.mkdir(exist_ok=True)
    rule = f":arm:M::{ARM_MAGIC}:{ARM_MASK}:{program('qemu-aarch64')}:"
    folder = shlex.quote(str(rules))
    script = (
        f"mount -t binfmt_misc none {folder} && "
        f'printf %s {shlex.quote(rule)} > {folder}/register && exec "$@"'
    )
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    variables = {
        "QEMU_LD_PREFIX": str(prefix / "aarch64-conda-linux-gnu" / "sysroot"),
        "QEMU_CPU": "neoverse-n1",  # The default has wide vectors, which qemu emulates slowly.
    }
    return Platform("arm", home, [*command, str(prefix / "bin" / "python")], variables)


def windows(home: Path, host: Platform) -> Platform:
    """Return Windows under Wine, and start the process on the host that compiles for it."""
    prefix = conda_python(home, "win-64")
    relay = ROOT / ".ci" / "wine_compiler.py"
    requests = new_folder(home / "requests")
    serve = [*host.command, relay, "serve", requests, home / "wine"]
    atexit.register(subprocess.Popen(serve, env=host.environment).kill)
    python = prefix / "python.exe"
    variables = {  # Wine's drive Z: is the host's root.
        "CC": shlex.join([f"Z:{python}", f"Z:{relay}", "ask", f"Z:{requests}"]),
        "PYTHONPATH": f"Z:{home / 'packages'}",
        "HYDROENV_CACHE_DIR": f"Z:{home / 'cache'}",
        "WINEPREFIX": str(home / "wine"),
        "WINEDEBUG": "-all",
        "WINEPATH": str(prefix / "Library" / "bin"),
        # No .NET and no browser, and Microsoft's C library in place of Wine's incomplete one.
        "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
    }
    to_windows_10 = [program("wine"), "winecfg", "-v", "win10"]  # Wine 8 would pose as Windows 7.
    subprocess.run(to_windows_10, env=os.environ | variables, check=True)
    return Platform("windows", home, [program("wine"), str(python)], variables)


def conda_python(home: Path, conda_platform: str, *packages: str) -> Path:
    """Install a platform's Python unless that is done, and return its prefix."""
    prefix = home / "python"
    if not prefix.exists():
        flags = ["--quiet", "--yes", "--prefix", prefix, "--platform", conda_platform]
        flags += ["--override-channels", "--channel", "conda-forge"]
        create = [program("micromamba"), "create", *flags, f"python={PYTHON}", *packages]
        subprocess.run(create, check=True)
    return prefix


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"Install {name} first.")


def new_folder(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    return path


def main(folder: Path, names: list[str]) -> None:
    dist = new_folder(folder / "dist")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", dist]
    subprocess.run([*build, ROOT], check=True)
    wheel = next(dist.glob("*.whl"))
    host = linux(folder / "linux")
    host.install(wheel)
    platforms = [host]
    for name in names:
        platform = arm(folder / name) if name == "arm" else windows(folder / name, host)
        platform.install(wheel)
        platforms.append(platform)

    shared = new_folder(folder / "shared")
    for job in ("play", "exchange"):
        for platform in platforms:
            platform.run(ROOT / ".ci" / "platform_job.py", job, platform.name, cwd=shared)
    # Arm has Linux's files, locks and processes, so only Windows runs the tests of those.
    for platform in platforms:
        if platform.name == "windows":
            tests = shutil.copy(ROOT / "tests" / "integration" / "test_portability.py", shared)
            platform.run("-m", "pytest", "-q", "-o", "markers=slow", Path(tests).name, cwd=shared)
    print("All platforms agree.")


if __name__ == "__main__":
    if not sys.argv[1:] or not set(sys.argv[2:]) <= set(EMULATED):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or EMULATED)
