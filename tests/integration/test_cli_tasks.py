"""Posing a problem on the command line: a cost, probes, and a flow's own keywords."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import episode, figure, make

import hydroenv
from hydroenv.io.probes import read_probes

POINTS = [[1.5, -0.25], [2.0, 0.001], [3.0, 1.0]]
TINY = "--steps 16 --num-envs 2 --rollout-steps 8 --minibatch 8"


def lift_squared(q):
    return q["lift"] ** 2


def rewards(folder):
    with h5py.File(Path("runs", folder, "recording.h5")) as recording:
        return recording["steps/reward"][1:], recording["steps/observation"][1:]


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--cost drag=1 torque=-0.5", {"cost": {"drag": 1, "torque": -0.5}}),
        ("--cost lift,drag=2", {"cost": {"drag": 2, "lift": 1}}),
        ("--same-sign --actuator-limit 0.05", {"same_sign": True, "actuator_limit": 0.05}),
        ("--same-sign False --actuator-lag 0", {"actuator_lag": 0}),
        ("--no-spin-up --reynolds 100 100", {"spin_up": False}),
        ("--probes p.csv --observation pressure", {"observation": "pressure", "probes": POINTS}),
    ],
)
def test_flags_give_the_run_that_python_gives_and_are_repeated(cli, flags, keywords):
    np.savetxt("p.csv", POINTS, delimiter=",", header="x,y")
    cli(f"run CylinderJets --policy random --time 0.5 --record {flags}")
    Path("p.csv").unlink()
    cli("repeat runs/CylinderJets-1")
    with h5py.File("runs/CylinderJets-1/recording.h5") as recording:
        run = episode(make("CylinderJets", **keywords), recording["steps/action"][1:])
    for folder in ("CylinderJets-1", "CylinderJets-2"):
        for found, key in zip(rewards(folder), ["reward", "obs"], strict=True):
            assert_allclose(found, run[key], atol=1e-12)


def test_the_id_may_still_follow_a_reynolds_number(cli):
    assert cli("run --time 0.5 --reynolds 100 CylinderRotary") == cli(
        "run CylinderRotary --time 0.5"
    )


def test_run_prints_the_cost_and_the_quantities(cli):
    printed = cli(
        "run CylinderRotary --time 11.17 --quantities power --cost", f"{__name__}:lift_squared"
    )
    assert figure("mean cost", printed) == approx(0.3586**2 / 2, rel=0.05)
    assert figure("mean power", printed) == 0


@pytest.mark.slow
def test_a_function_is_imported_only_when_it_is_typed(cli, small_flow, register):
    id, name = register(small_flow), f"{__name__}:lift_squared"
    printed = cli(f"train {id} {TINY} --reynolds 10 20 --no-spin-up --cost {name}")
    assert figure("mean cost with the policy at Re 20", printed) >= 0 and "at Re 10" in printed
    assert hydroenv.load_policy("runs/Own-1").keywords["cost"] == name
    for line in ["repeat", "train --resume", f"run {id} --time 1 --policy"]:
        assert name in cli(line, "runs/Own-1", status=2)
        assert "mean cost" in cli(line, "runs/Own-1", "--cost", name)

    record = json.loads(Path("runs/Own-1/run.json").read_text())
    record["settings"]["cost"] = ["planted:cost"]
    Path("runs/Own-1/run.json").write_text(json.dumps(record))
    assert "a record imports nothing" in cli("repeat runs/Own-1 --cost", name, status=2)


def test_a_flows_keywords_have_the_kinds_of_their_defaults(cli, small_flow, register, capsys):
    calls = []

    def flow(count=1, width=1.0, label="a", pair=(1, 2), anything=None):
        calls.append((count, width, label, pair, anything))
        return small_flow

    line = f"run {register(flow)} --time 0.1 --no-spin-up"
    cli(line, "--count", 3, "--width", "-2e-1", "--label", 7, "--pair", 3, 4, "--anything", 1.5)
    assert calls[-1] == (3, -0.2, "7", [3, 4], 1.5)
    assert "--width takes a number" in cli(line, "--width", "wide", status=2)
    assert "Did you mean '--width'" in cli(line, "--widht", "2", status=2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--cost drga=1", "Did you mean 'drag'"),
        ("--cost drag=one", "weights like drag=1"),
        ("--cost drag=1 drag=2", "twice"),
        ("--cost nowhere:cost", "Cannot import the cost"),
        ("--probes lost.csv", "'lost.csv': No such file"),
        ("--same-sign", "Unknown flag"),
        ("--reynolds 100 1x", "not a number"),
    ],
)
def test_a_mistake_gets_one_line(cli, flags, cause):
    assert cause in cli(f"run CylinderRotary {flags}", status=2)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-0.25\n2,1e-3\n3,1",
        "\ufeffX,Y\r\n1.5,-0.25\r\n\r\n2,0.001\r\n3,1\r\n,\r\n",
        "x;y\n1,5;\N{MINUS SIGN}0,25\n2;0,001\n3;1\n",
        "Probes in the wake\n\nname\ty [D]\tx [D]\t\na\t-0.25\t1.5\t\nb\t.001\t2\t\nc\t1\t3\t\n",
        "# x y\n  1.5  -0.25\n# the next\n  2.0   0.001\n  3.0   1.0\n",
        '"Points:0","Points:1","Points:2"\n"1.5", "-0.25",0\n2,0.001,0\n3,1,0\n',
        "name\tx\ty\tu\n\t1.5\t-0.25\t7\nb\t2\t0.001\t7\nc\t3\t1\t7\n",
        ",x,y\n0,1.5,-0.25\n1,2.0,0.001\n2,3.0,1.0\n",
    ],
)
def test_probes_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_probes(tmp_path / "p.csv") == POINTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x,y\n", "no point"),
        (b"0,1,2\n1,2,3\n", "line 1 has 3 entries, not 2: give two, or a header"),
        (b"x,y\n1,5,2,5\n", "line 2 has 4 entries"),
        (b"x,y\n1,2\n3\n4,5", "line 3 has 1 entries"),
        (b"x,y\n1,nan\n", "line 2 has 'nan'"),
        (b"x,y\n#DIV/0!,1\n1,2\n", "line 2 has '#DIV/0!'"),
        (b"x,y\n#N/A,1\n1,2\n", "line 2 has '#N/A'"),
        (b'x,y,name\n1,2,"a\n3,4,b\n', "line 2 opens a quotation mark"),
        (b"1,2\nx,y\n3,4\n", "line 1 has numbers above the header"),
        (b"1.234;2,5\n", "one decimal mark"),
        (b"probe name x y u\na 1 2 3\n", "line 2 has 4 entries, not 5"),
        (b"name,x,y\na,1,2\nTotal,1,2\n", "line 3 is labelled 'Total'"),
        (b"a,b\n1,2\n", "line 1 has 'a'"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_table_that_is_unclear_is_refused_by_its_line(content, cause, tmp_path):
    (tmp_path / "p.csv").write_bytes(content)
    with pytest.raises(hydroenv.InputError, match=cause):
        read_probes(tmp_path / "p.csv")
