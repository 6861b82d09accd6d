"""A path that cannot be written gets one error, which names the cause."""

import pytest
from support import make, make_vec, names_in

import hydroenv
from hydroenv.wrappers import Recorder, VectorRecorder

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def save(path):
    env = make()
    env.reset(seed=0)
    env.unwrapped.save(path)


@pytest.mark.parametrize(
    "write",
    [save, lambda path: Recorder(make(), path), lambda path: VectorRecorder(make_vec(2), path)],
)
@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing/run.h5", "there is no folder '.*missing'"),
        ("file/run.h5", "there is no folder '.*file'"),
        ("folder", "it is a folder"),
    ],
)
def test_a_writer_refuses_a_bad_path_and_leaves_nothing(write, path, cause, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(hydroenv.InputError, match=cause):
        write(path)
    assert names_in(tmp_path) == ["file", "folder"]


def test_a_run_cannot_lie_under_a_file(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "the folder 'file'" in cli(
        "run CylinderRotary --time 0.5 --checkpoint --output file", status=2
    )


def test_a_run_that_cannot_record_a_field_leaves_no_folder(cli, tmp_path):
    assert "temperature" in cli("run CylinderRotary --time 0.5 --record temperature", status=2)
    assert names_in(tmp_path) == []
