"""Checkpoints of formats 2 and 3 open whole, and go on as they did in the release."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_equal

from .cases import CHECKPOINTS, go_on, make_env, read_datasets, read_settings, released
from .comparing import DOUBLE_PRECISION, SINGLE_PRECISION, assert_all_close, assert_close


def vertices_of(stored):
    """Return a checkpoint's vertices as points. In a span they repeat on each plane."""
    vertices = stored["mesh/vertices"]
    if "span/planes" not in stored:
        return vertices
    planes = stored["span/planes"]
    heights = (np.arange(planes) + 0.5) * stored["span/length"] / planes
    return np.array([(x, y, z) for x, y in vertices for z in heights])


def fields_at_vertices(stored):
    """Return the newest fields at `vertices_of`, from the layout that docs/files.md gives."""
    fields = {"velocity": stored["velocity"][:, 0], "pressure": stored["pressure"]}
    if "temperature" in stored:
        fields["temperature"] = stored["temperature"][:, 0]
    if "spanwise" in stored:
        in_plane = np.moveaxis(fields["velocity"], 2, -1)  # [environment, node, plane, component]
        spanwise = stored["spanwise"][:, 0, ..., None]
        fields["velocity"] = np.concatenate([in_plane, spanwise], axis=-1)
    count = len(stored["mesh/vertices"])
    unknowns = stored["mesh/joined"][:count] if "mesh/joined" in stored else np.arange(count)
    return {name: values[:, unknowns].astype(float) for name, values in fields.items()}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_opens_with_its_stored_state(name):
    checkpoint = CHECKPOINTS[name]
    stored = read_datasets(checkpoint.path)
    env = checkpoint.make(start=checkpoint.path)
    _, info = env.reset(seed=0)
    assert_equal(np.ravel(info["time"]), stored["time"])
    assert_equal(np.ravel(info["control"]), stored["control"].ravel())
    for field, expected in fields_at_vertices(stored).items():
        values = env.unwrapped.field(field, vertices_of(stored))
        assert_close(values.ravel(), expected.ravel(), DOUBLE_PRECISION, field)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_goes_on_as_in_the_release(name):
    checkpoint = CHECKPOINTS[name]
    run = go_on(checkpoint.make(start=checkpoint.path))
    assert_all_close(run, released(f"checkpoint-{name}"), DOUBLE_PRECISION)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_goes_on_alike_in_the_environment_that_its_settings_make(name):
    checkpoint = CHECKPOINTS[name]
    settings = read_settings(checkpoint.path)
    keywords = settings["keywords"]
    env = make_env(settings["id"], checkpoint.num_envs, start=checkpoint.path, **keywords)
    tolerance = SINGLE_PRECISION if keywords["precision"] == "single" else DOUBLE_PRECISION
    assert_all_close(go_on(env), released(f"checkpoint-{name}"), tolerance)


def test_the_checkpoints_hold_all_that_could_be_lost():
    formats = set()
    for name, checkpoint in CHECKPOINTS.items():
        with h5py.File(checkpoint.path) as file:
            formats.add(file.attrs["hydroenv_checkpoint"])
            assert file["control"][()].any(), name
    assert formats == {2, 3}

    spring = read_datasets(CHECKPOINTS["spring"].path)
    assert spring["displacement"].all() and spring["body_velocity"].all()
    assert spring["reynolds"].tolist() == [15, 10]
    assert len(spring["wind"]) == 2

    span = read_datasets(CHECKPOINTS["span"].path)
    assert abs(span["spanwise"]).max() > 0.01
    assert span["drive"].all()

    rollback = read_datasets(CHECKPOINTS["rollback"].path)
    assert rollback["wary"].tolist() == [False, True]
    assert rollback["slack"].all()
