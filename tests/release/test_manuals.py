"""Every Python snippet of each release's manual still runs.

A stored snippet never changes. If CHANGELOG.md lists a break that stops one, its test applies the
upgrade step to a copy, and runs the copy.
"""

import json

import pytest

from .manuals import OUTCOMES, distinct_snippets, run_snippet

SNIPPETS = distinct_snippets()


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_and_leaves_what_it_left_in_the_release(name):
    expected = json.loads(OUTCOMES.read_text())[name]
    outcome = run_snippet(SNIPPETS[name])
    assert outcome["ids"] == expected["ids"]
    assert set(outcome["files"]) >= set(expected["files"])
    assert outcome["shapes"].items() >= expected["shapes"].items()
