"""Check that every required package has a wheel for every platform, by downloading them all.

python .ci/wheels.py FOLDER
"""

import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.14")  # The oldest that pyproject.toml allows, and a recent one.
_GLIBCS = ("_2_28", "_2_27", "_2_26", "_2_24", "_2_17", "2014")
# The tags of the wheels that pip would accept. It adds the older versions of macOS by itself.
TAGS = {
    "linux": [f"manylinux{glibc}_x86_64" for glibc in _GLIBCS],
    "arm": [f"manylinux{glibc}_aarch64" for glibc in _GLIBCS],
    "windows": ["win_amd64"],
    "macos-arm": ["macosx_14_0_arm64"],
    "macos-intel": ["macosx_14_0_x86_64"],
}


def pip_for(platform: str, python: str, action: str, *arguments: str | Path) -> None:
    """Run `pip download` or `pip install` with the wheels of another platform and Python."""
    flags = ["--quiet", "--only-binary=:all:", f"--python-version={python}"]
    flags += [f"--platform={tag}" for tag in TAGS[platform]]
    subprocess.run([sys.executable, "-m", "pip", action, *flags, *arguments], check=True)


def main(folder: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for platform in TAGS:
        for python in PYTHONS:
            pip_for(platform, python, "download", "--dest", folder, *project["dependencies"])
            print(f"{platform}, Python {python}: every package has a wheel", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
