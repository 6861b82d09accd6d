"""Every Python snippet of each release's manual still runs.

A stored snippet never changes. If CHANGELOG.md lists a break that stops one, its test applies the
upgrade step to a copy, and runs the copy.
"""

import json

import gymnasium as gym
import pytest

from .driving import make
from .manuals import OUTCOMES, distinct_snippets, run_snippet

SNIPPETS = distinct_snippets()


def on_todays_mesh(shapes, env_name):
    """Return the shapes, with each axis over the released mesh's nodes resized to today's mesh."""
    released_nodes = len(make(env_name).unwrapped.mesh.points)
    todays_nodes = len(gym.make(f"hydroenv/{env_name}-v0").unwrapped.mesh.points)
    return {
        name: [todays_nodes if size == released_nodes else size for size in shape]
        for name, shape in shapes.items()
    }


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_and_leaves_what_it_left_in_the_release(name):
    expected = json.loads(OUTCOMES.read_text())[name]
    if name == "b4eb18c/output-1":  # It keeps the pressure at every node of the default mesh.
        expected["shapes"] = on_todays_mesh(expected["shapes"], "CylinderRotary")
    outcome = run_snippet(SNIPPETS[name])
    assert outcome["ids"] == expected["ids"]
    assert set(outcome["files"]) >= set(expected["files"])
    assert outcome["shapes"].items() >= expected["shapes"].items()
