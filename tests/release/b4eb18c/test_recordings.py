"""Recordings of formats 1 and 2 are still written with all that the release's hold."""

import h5py
import pytest

from .cases import read_settings, recorded_values, released
from .comparing import DOUBLE_PRECISION, assert_all_close
from .recordings import RECORDINGS


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_made_again_has_all_that_the_stored_one_has(name):
    stored_path, record = RECORDINGS[name]
    record("again.h5")
    with h5py.File("again.h5") as new_file, h5py.File(stored_path) as stored_file:
        assert new_file.attrs["hydroenv_recording"] >= stored_file.attrs["hydroenv_recording"]

    new_settings = read_settings("again.h5")
    stored_settings = read_settings(stored_path)
    assert new_settings["id"] == stored_settings["id"]
    assert new_settings["keywords"].items() >= stored_settings["keywords"].items()

    new = recorded_values("again.h5")
    for dataset, stored in recorded_values(stored_path).items():
        assert (new[dataset].shape, new[dataset].dtype) == (stored.shape, stored.dtype), dataset
    # The values are pinned apart from the stored file, as only they may be recorded again.
    assert_all_close(new, released(f"recording-{name}"), DOUBLE_PRECISION)
