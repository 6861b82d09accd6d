"""A compiler for Python under Wine: Linux's ziglang builds for Windows, with Windows's flags.

    python wine_compiler.py serve FOLDER WINEPREFIX   on Linux, until it is killed
    python wine_compiler.py ask FOLDER ARGUMENT...    under Wine, as CC

The Windows wheel of ziglang cannot run under Wine 8, which lacks some calls that lock and rename
files. And a program under Wine cannot wait for one of Linux. So requests pass through a folder.
"""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path


def ask(folder: Path, *arguments: str) -> None:
    request = folder / f"{uuid.uuid4()}.request"
    publish(request, arguments)
    answer = request.with_suffix(".answer")
    while not answer.exists():
        time.sleep(0.05)
    status, output, errors = json.loads(answer.read_bytes())
    print(output, end="")
    print(errors, end="", file=sys.stderr)
    sys.exit(status)


def serve(folder: Path, wine_prefix: str) -> None:
    from hydroenv.runtime.compiler import zig_linker_flags

    def for_linux(word: str) -> str:
        drives = f"{wine_prefix}/dosdevices"
        word = re.sub(r"([A-Z]):\\", lambda drive: f"{drives}/{drive[1].lower()}:/", word)
        return word.replace("\\", "/")

    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu"]
    variables = os.environ | {f"ZIG_{kind}_CACHE_DIR": str(folder) for kind in ("GLOBAL", "LOCAL")}
    while True:
        for request in folder.glob("*.request"):
            arguments = [for_linux(word) for word in json.loads(request.read_bytes())]
            request.unlink()
            if "-shared" in arguments:
                arguments += zig_linker_flags("win32")
            result = subprocess.run(
                compiler + arguments, env=variables, input="", capture_output=True, text=True
            )
            answer = [result.returncode, result.stdout, result.stderr]
            publish(request.with_suffix(".answer"), answer)
        time.sleep(0.05)


def publish(path: Path, content: object) -> None:
    """Write JSON so that the other side never sees a part of it."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(json.dumps(content).encode())
    draft.rename(path)


if __name__ == "__main__":
    {"ask": ask, "serve": serve}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
