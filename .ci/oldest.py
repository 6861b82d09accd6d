"""Install exactly the lower bounds of pyproject.toml in a new venv, and use hydroenv there.

python .ci/oldest.py FOLDER
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main(folder: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = project["dependencies"] + project["optional-dependencies"]["plot"]
    if unbounded := [need for need in needs if ">=" not in need]:
        sys.exit(f"These need a lower bound in pyproject.toml: {', '.join(unbounded)}.")
    venv.create(folder, with_pip=True, clear=True)
    python = folder / "bin" / "python"
    pins = [need.replace(">=", "==") for need in needs]
    variables = os.environ | {"HYDROENV_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": ""}
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    subprocess.run([python, *install, *pins, ROOT], cwd=folder, env=variables, check=True)
    no_compiler = variables | {"PATH": str(python.parent), "CC": ""}
    script = ROOT / ".ci" / "plain_install.py"
    subprocess.run([python, script], cwd=folder, env=no_compiler, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
