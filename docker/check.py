"""Build the images, check their sizes, and use each as a user other than root with no network.

This needs Python's standard library, and either Docker or buildah.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
TAGS = {"slim": "hydroenv:slim", "full": "hydroenv:latest"}
MAX_GIGABYTES = {"slim": 2.0, "full": 4.5}

# As with `--user "$(id -u)"`, the images do not know this user. Root borrows another number.
USER = str(os.getuid() or 12345)


class Docker:
    """The commands of a Docker engine."""

    build = ("docker", "build")

    def size(self, tag: str) -> int:
        """Return the bytes of all the image's layers, uncompressed."""
        sizes = output_of("docker", "history", "--human=false", "--format={{.Size}}", tag)
        return sum(map(int, sizes.split()))

    def run(self, tag: str, folder: str, arguments: Sequence[str], entry_point: str = "") -> None:
        """Run a new container in a folder, through the image's entry point unless one is named."""
        options = ["--rm", "--network=none", f"--user={USER}", f"--volume={folder}:/results"]
        if entry_point:
            options.append(f"--entrypoint={entry_point}")
        subprocess.run(["docker", "run", *options, tag, *arguments], check=True)


class Buildah:
    """The same commands for buildah. It runs as root, in a chroot, with no container runtime."""

    build = ("buildah", "build", "--isolation=chroot", "--layers", "--format=docker")

    def size(self, tag: str) -> int:
        manifest = json.loads(self._inspect(tag)["Manifest"])
        return sum(layer["size"] for layer in manifest["layers"])

    def run(self, tag: str, folder: str, arguments: Sequence[str], entry_point: str = "") -> None:
        # `buildah run` ignores the image's entry point.
        image_entry_point = self._inspect(tag)["Docker"]["config"]["Entrypoint"]
        program = [entry_point] if entry_point else image_entry_point
        # A chroot shares the host's network. This gives it a loopback alone, as Docker would.
        offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        options = ["--isolation=chroot", f"--user={USER}", f"--volume={folder}:/results"]
        container = output_of("buildah", "from", "--pull-never", tag)
        try:
            # In a chroot, the image's own volume would hide the folder.
            output_of("buildah", "config", "--volume=/results-", container)
            command = ["buildah", "run", *options, container, "--", *program, *arguments]
            subprocess.run([*offline, *command], check=True)
        finally:
            output_of("buildah", "rm", container)

    def _inspect(self, tag: str) -> dict:
        return json.loads(output_of("buildah", "inspect", "--type=image", tag))


TOOLS = {"docker": Docker(), "buildah": Buildah()}


def output_of(*command: str) -> str:
    """Run a command, and return what it printed."""
    return subprocess.check_output(command, text=True).strip()


def check_image(tool: Docker | Buildah, target: str, build_options: Sequence[str]) -> None:
    """Build and check one image, and exit at its first fault."""
    tag = TAGS[target]
    options = [f"--file={HERE / 'Dockerfile'}", f"--target={target}", f"--tag={tag}"]
    subprocess.run([*tool.build, *options, *build_options, HERE.parent], check=True)

    gigabytes = tool.size(tag) / 1e9
    if gigabytes > MAX_GIGABYTES[target]:
        sys.exit(f"{tag} takes {gigabytes:.3f} GB, and may take {MAX_GIGABYTES[target]} GB.")

    with TemporaryDirectory(prefix="hydroenv-image-") as folder:
        Path(folder).chmod(0o777)
        shutil.copy(HERE / "trial.py", folder)
        tool.run(tag, folder, ["doctor"])
        tool.run(tag, folder, ["trial.py", target], entry_point="python")
    print(f"{tag} passed, and takes {gigabytes:.2f} GB.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", choices=TOOLS, default="docker", help="default: docker")
    parser.add_argument("--target", choices=TAGS, help="default: both")
    parser.add_argument("--base", help="an image of Debian 12, in place of debian:12-slim")
    parser.add_argument("build_options", nargs="*", help="after --, for the tool's `build`")
    arguments = parser.parse_args()

    if shutil.which(arguments.tool) is None:
        parser.error(f"{arguments.tool} is not installed: install it, or name another in --tool.")
    if arguments.tool == "buildah" and os.getuid() != 0:
        parser.error("buildah needs root here, to take the network away from its chroot.")
    build_options = arguments.build_options
    if arguments.base:
        build_options = [f"--build-arg=BASE={arguments.base}", *build_options]
    targets = [arguments.target] if arguments.target else list(TAGS)
    for target in targets:
        try:
            check_image(TOOLS[arguments.tool], target, build_options)
        except subprocess.CalledProcessError as error:
            sys.exit(f"{TAGS[target]} failed, with status {error.returncode}. The cause is above.")


if __name__ == "__main__":
    main()
