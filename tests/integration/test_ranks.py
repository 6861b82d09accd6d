"""One flow across MPI ranks."""

import pickle
from pathlib import Path

import h5py
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import episode, make, mpiexec, play, script

import hydroenv

KEYWORDS = {"action_interval": 0.05, "observation": ["forces", "pressure"]}
ACTIONS = [0.0, 1.0, -1.0, 0.0]

# One job for all the tests, as starting Firedrake takes most of its time.
JOB = f"""
import pickle
from mpi4py import MPI
from support import *
from hydroenv.wrappers import ParaViewWriter, Recorder

world, results = MPI.COMM_WORLD, {{}}
first, keywords = world.rank == 0, {KEYWORDS} | {{"engine": "firedrake"}}

def error_of(work):
    try:
        work()
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"

env = make("CylinderJets", comm=world, **keywords)
sim = env.unwrapped
results["episode"] = episode(env, np.array({ACTIONS}) * first, world.rank, perturbation=0.05)
sim.save("from two.h5")
results["errors"] = [
    error_of(lambda: env.step(np.nan if first else 0.0)),
    error_of(lambda: env.reset(options={{"start": "lost.h5"}})),
    error_of(lambda: sim.save("no folder/run.h5")),
    error_of(lambda: make(comm=world, **keywords, reynolds=100 if first else -1)),
]
results["after errors"] = play(env, [0.2])
results["field"] = sim.field("vorticity", [(1, 0), (10, 1)])
results["from one"] = episode(env, [0.2], start="from one.h5")
results["gradient"] = sim.gradient([0.1])
results["unseeded"] = env.reset()[0]

kept = ParaViewWriter(Recorder(env, "recording.h5"), ".", fields="pressure")
episode(kept, [0.0] * 2)
results["kept bytes"] = kept_bytes(lambda: kept.step(0.0), repeats=10)
kept.close()

alone = make("CylinderJets", comm=world.Split(world.rank), **keywords)
results["split"] = episode(alone, [0.0], seed=world.rank)["reward"]
Path(f"{{world.rank}}.pickle").write_bytes(pickle.dumps(results))
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Its folder, and each rank's results."""
    folder = tmp_path_factory.mktemp("ranks")
    env = make("CylinderJets", **KEYWORDS)
    episode(env, ACTIONS, perturbation=0.05)
    env.unwrapped.save(folder / "from one.h5")
    mpiexec(2, script(JOB), cwd=folder)
    return folder, *(pickle.loads(Path(folder, f"{rank}.pickle").read_bytes()) for rank in (0, 1))


def test_two_ranks_act_as_one(job):
    folder, first, second = job
    env = make("CylinderJets", engine="firedrake", **KEYWORDS)

    def assert_alike(ours, theirs):
        assert_equal(ours["substeps"], theirs["substeps"])
        assert_allclose(ours["reward"], theirs["reward"], rtol=0, atol=1e-8)
        assert_allclose(ours["obs"], theirs["obs"], rtol=0, atol=1e-5)

    # Both have the same bits, from rank 0's seed and actions, while the guard changes the step.
    own = {"split", "kept bytes"}
    assert_equal(*({k: v for k, v in ranks.items() if k not in own} for ranks in (first, second)))
    assert len(set(first["episode"]["substeps"])) > 1
    assert_alike(first["episode"], episode(env, ACTIONS, perturbation=0.05))

    # An error is raised on both, and changes nothing.
    causes = ["holds a NaN", "lost.h5", "no folder", "reynolds must be"]
    assert all(cause in error for cause, error in zip(causes, first["errors"], strict=True))
    following = play(env, [0.2])
    assert_alike(first["after errors"], following)
    assert_allclose(first["field"], env.unwrapped.field("vorticity", [(1, 0), (10, 1)]), atol=1e-7)

    # Checkpoints move both ways.
    assert_alike(first["from one"], following)
    assert_alike(episode(env, [0.2], start=folder / "from two.h5"), following)
    compiled = make("CylinderJets", **KEYWORDS)
    episode(compiled, [0.2], start=folder / "from two.h5")
    assert_allclose(first["gradient"][1], compiled.unwrapped.gradient([0.1])[1], rtol=1e-7)

    # Files are written once, and memory stays flat.
    with h5py.File(folder / "recording.h5") as recording:
        assert recording["steps/length"][()] == len(list(folder.glob("episode-*/*.vtu"))) == 14
    assert max(first["kept bytes"], second["kept bytes"]) < 200_000

    # Each part of a split communicator has a flow of its own.
    for seed, results in enumerate([first, second]):
        assert_allclose(results["split"], episode(compiled, [0.0], seed)["reward"], atol=1e-8)


def test_a_communicator_needs_the_firedrake_engine():
    from mpi4py import MPI

    with pytest.raises(hydroenv.InputError, match="engine='firedrake'"):
        make(comm=MPI.COMM_SELF)
    with pytest.raises(hydroenv.InputError, match="communicator of mpi4py"):
        make(engine="firedrake", comm=2)
