"""The Python snippets of each release's manual, and a way to run one."""

import runpy
from pathlib import Path

import gymnasium as gym

from .driving import DATA

MANUALS = {
    "b4eb18c": DATA / "release-b4eb18c" / "manual",
    "0d99707": DATA / "release-0.1.0" / "manual",
}
OUTCOMES = DATA / "release-b4eb18c" / "results" / "snippets.json"


def distinct_snippets():
    """Return the path of each snippet by name, leaving out those that a later manual repeats."""
    paths = {}
    seen_code = set()
    for release, folder in MANUALS.items():
        for path in sorted(folder.glob("*.txt")):
            code = path.read_bytes()
            if code not in seen_code:
                seen_code.add(code)
                paths[f"{release}/{path.stem}"] = path
    return paths


def run_snippet(path):
    """Run a snippet in the working folder, and describe what it leaves behind.

    Many snippets draw unseeded actions or networks, so the outcome has shapes but no values.

    Returns:
        The ids that it registered, the files that it wrote, and the shapes of its arrays and of
        its environments' spaces.
    """
    ids_before = set(gym.registry)
    try:
        variables = runpy.run_path(str(path), run_name="__main__")
    finally:
        new_ids = sorted(set(gym.registry) - ids_before)
        for env_id in new_ids:
            del gym.registry[env_id]

    shapes = {}
    for name, value in variables.items():
        if isinstance(value, gym.Env | gym.vector.VectorEnv):
            shapes[f"{name}.observation_space"] = list(value.observation_space.shape)
            shapes[f"{name}.action_space"] = list(value.action_space.shape)
            value.close()
        elif isinstance(getattr(value, "shape", None), tuple):
            shapes[name] = list(value.shape)
    files = sorted(file.as_posix() for file in Path().rglob("*") if file.is_file())
    return {"ids": new_ids, "files": files, "shapes": shapes}
