"""One study on local processes, Ray and Dask, and under kills. All clusters are on the loopback."""

import csv
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest
from support import ROOT, python

import hydroenv
from benchmarks import small_box
from benchmarks.studies import kill_drivers

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FILE = """
tasks = ["Weak", "Strong"]
methods = ["mine:guess", "mine:search"]
seeds = 3
steps = 8
episodes = 2
evaluation_steps = 4
cost = "mine:cost"
"""
MINE = """
hydroenv.register("mine/Weak-v0", small_box(strength=0.5))
hydroenv.register("mine/Strong-v0", "mine:small_box")

def cost(quantities):
    return quantities["dissipation"] ** 2
"""
# Only the driver gets the module's folder, and only once its workers have started.
COMMAND = """
from hydroenv.cli import main
def command(*flags):
    sys.path.append("driver-only")
    assert main(["study", "study.toml", "--import", "mine", *flags]) == 0
"""
ON_RAY = """
from ray.cluster_utils import Cluster
cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False})
try:
    cluster.add_node(num_cpus=1)
    assert cluster.address.startswith("127.0.0.1:")
    command("--output", "ray", "--ray", cluster.address)
finally:
    cluster.shutdown()
"""
ON_DASK = """
from pathlib import Path
from distributed import Client, LocalCluster
import hydroenv
from hydroenv.studies.study_file import read_study
cluster = LocalCluster(
    n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0",
    scheduler_kwargs={"dashboard": False},
)
with cluster, Client(cluster) as client:
    sys.path.append("driver-only")
    arguments = read_study(Path("study.toml"), [__import__("mine").__name__]) | {"output": "dask"}
    hydroenv.study(**arguments, executor=client.get_executor()).to_csv("dask/rows.csv")
"""


def rows_in(folder):
    with Path(folder, "rows.csv").open(encoding="utf-8") as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


@pytest.mark.slow
def test_local_processes_ray_and_dask_give_the_same_rows(ray_variables):
    Path("driver-only").mkdir()
    Path("driver-only/mine.py").write_text((ROOT / "benchmarks/small_box.py").read_text() + MINE)
    Path("study.toml").write_text(FILE)
    python(COMMAND + 'command("--output", "local", "--workers", "1")')
    python(COMMAND + ON_RAY, **ray_variables)
    python(ON_DASK)

    rows = rows_in("local")
    assert len({row["score"] for row in rows}) == 12 and {row["error"] for row in rows} == {""}
    assert rows_in("ray") == rows and rows_in("dask") == rows


@pytest.fixture
def arguments(register):
    return {"tasks": register(small_box.small_box), "seeds": 1, **small_box.BRIEF}


def test_an_address_without_ray_is_refused_at_once(arguments):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        addresses = {f"127.0.0.1:{deaf.getsockname()[1]}": "No Ray cluster", "head": "HOST:PORT"}
        for address, message in addresses.items():
            with pytest.raises(hydroenv.InputError, match=message):
                hydroenv.study(
                    **arguments, methods=small_box.guess, executor="ray", ray_address=address
                )


def test_a_pool_that_a_death_breaks_stops_the_study_and_blames_no_run(arguments):
    pool = ProcessPoolExecutor(1, get_context("spawn"), initializer=os._exit, initargs=(1,))
    with pool, pytest.raises(hydroenv.HydroenvError, match="The executor cannot go on"):
        hydroenv.study(**arguments, methods=small_box.guess, executor=pool, output="out")
    assert not list(Path("out").rglob("*.json"))


@pytest.mark.slow
def test_killing_the_driver_loses_no_finished_run_and_repeats_none(tmp_path):
    assert kill_drivers(tmp_path / "study", kills=1) <= 2  # Only the runs under way are cut short.
