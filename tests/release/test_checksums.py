"""No file of a release lacks a checksum. `test_stored_files.py` compares the checksums."""

from pathlib import Path

import pytest

from .driving import DATA


@pytest.mark.parametrize("folder", ["release-0.1.0", "release-b4eb18c"])
def test_the_checksums_list_exactly_the_files_of_a_release(folder):
    lines = Path(__file__).with_name("SHA256SUMS").read_text().splitlines()
    names = [line.split()[1] for line in lines]
    listed = {DATA / name for name in names if name.startswith(f"{folder}/")}
    present = {path for path in (DATA / folder).rglob("*") if path.is_file()}
    assert present
    assert present == listed
