"""What can drift between the images' recipe and the project. docker/check.py builds the images."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text()


def test_the_full_image_has_every_extra_for_users():
    # pip only warns of an extra that does not exist.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for_users = set(project["optional-dependencies"]) - {"dev", "docs"}
    slim, full = re.findall(r"bash docker/install_project\.sh[\s\\]+([\w,]+)", DOCKERFILE)
    assert set(full.split(",")) == for_users
    assert "train" in slim.split(",")
    assert set(slim.split(",")) < for_users


def test_every_copied_path_exists_and_is_sent_to_the_builder():
    sent = re.findall(r"(?m)^!(.*)$", (ROOT / ".dockerignore").read_text())
    sources = " ".join(re.findall(r"(?m)^COPY (?:--\S+ )?(.*) \S+$", DOCKERFILE)).split()
    assert "hydroenv" in sources
    for source in map(Path, sources):
        assert (ROOT / source).exists()
        assert source.parts[0] in sent


def test_the_check_fails_without_its_tool(tmp_path):
    command = [sys.executable, ROOT / "docker" / "check.py"]
    process = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert process.returncode == 2
    assert "docker is not installed" in process.stderr
