"""Every command and flag of `hydroenv` in release 0d99707 still works."""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from PIL import Image
from pytest import approx

import hydroenv

from .driving import RELEASED_COARSE, command, figure, make, play, todays_id
from .own_flows import BLOCK, MESH

NAMES = ["CylinderRotary", "CylinderJets", "ChannelCylinderJets"]
NAMES += ["Cavity", "Pinball", "BackwardStep"]
TRAIN = "train Block --steps 32 --num-envs 2 --rollout-steps 8 --minibatch 8 --action-interval 10"


def recorded(line, *more):
    """The steps of a run, and the keywords that its recording names."""
    folder = command(line, *more, "--record").partition("folder: ")[2].split()[0]
    with h5py.File(Path(folder, "recording.h5")) as file:
        steps = {name: file[f"steps/{name}"][()] for name in ("observation", "action", "reward")}
        return steps, json.loads(file["settings"][()])["keywords"]


@cache
def trained(flags=""):
    """The entries of the policy, and the settings of the record."""
    with TemporaryDirectory() as parent:
        command(f"{TRAIN} {flags} --output", parent)
        folder = Path(parent, "Block-1")
        with np.load(folder / "policy.npz") as policy:
            return dict(policy), json.loads((folder / "run.json").read_text())["settings"]


def test_list_names_every_id():
    listed = [line.split()[0] for line in command("list").splitlines()]
    assert {todays_id(name) for name in NAMES} <= set(listed)


def test_a_mistake_gets_the_status_2():
    assert command("run Block --reynolds -1", status=2) == ""


def test_run_prints_the_figures_of_the_wake_and_keeps_nothing():
    line = "run hydroenv/ChannelCylinderJets-v0 --time 20 --policy none"
    printed = command(line, "--mesh", RELEASED_COARSE)
    assert "from time 10 to 20" in printed and not list(Path().iterdir())
    figures = [figure(name, printed) for name in ("mean drag", "lift amplitude", "Strouhal number")]
    assert figures == [approx(3.1846, rel=2e-3), approx(0.99, rel=0.02), approx(0.3008, rel=5e-3)]
    printed = command("run Plain")
    assert "from time 20 to 40" in printed and figure("mean energy", printed) < 1e-8


def test_the_keywords_as_flags_give_the_run_that_python_gives():
    keywords = {"reynolds": 2.5, "engine": "compiled", "precision": "single", "max_dt": 0.01}
    keywords |= {"action_interval": 0.2, "max_substeps": 999, "lift_weight": 1, "control_weight": 5}
    unrecorded = {"mesh": MESH, "start": "rest", "perturbation": 0.1, "num_threads": 2}
    flags = [f"--{name.replace('_', '-')}={v}" for name, v in (keywords | unrecorded).items()]
    line = "run Block --time 0.4 --seed 3 --policy random --observation shear"
    steps, named = recorded(line, *flags)
    assert named.items() >= keywords.items() and steps["action"][1:].all()
    env = make(BLOCK, **keywords, **unrecorded, observation="shear")
    run = play(env, steps["action"][1:], seed=3)
    assert_equal(steps["observation"], run["observed shear"])
    assert_allclose(steps["reward"][1:], env.unwrapped.baseline["cost"] - run["cost"][1:])
    record = json.loads(Path("runs/Block-1/run.json").read_text())
    assert (record["command"], record["id"], record["settings"]["num_threads"]) == ("run", BLOCK, 2)
    assert Path("runs/Block-1", record["inputs"]["mesh"]).read_bytes() == MESH.read_bytes()
    assert record["hydroenv_run"] >= 1 and record["processor"] and "numpy" in record["versions"]


def test_the_flags_of_pd_give_the_controller_that_python_gives():
    line = "run Block --time 0.3 --policy pd --kp 0.5 -1 --kd 0.2 --sensor v_1 --filter-time 0.3"
    steps, _ = recorded(line)
    env = make(BLOCK, observation="velocity")
    pd = hydroenv.PDController(env, [0.5, -1], 0.2, sensor="v_1", filter_time=0.3)
    assert_allclose(steps["action"][1:], [pd(seen) for seen in steps["observation"][:-1]])


def test_run_keeps_each_output_and_goes_on_from_its_checkpoint():
    outputs = "--record pressure vorticity --animate --plot --paraview --checkpoint --output kept"
    command(f"run Block --time 0.3 --policy random {outputs}")
    folder = Path("kept/Block-1")
    with Image.open(folder / "animation.gif") as gif, Image.open(folder / "plot.png") as plot:
        assert (gif.n_frames, plot.format) == (3, "PNG")
    with h5py.File(folder / "recording.h5") as file:
        assert len(file["fields/pressure"]) == len(file["fields/vorticity"]) == 4
    assert (folder / "episode-1.pvd").read_text().count("<DataSet") == 4
    printed = command("run Block --time 0.2 --start", folder / "checkpoint.h5")
    assert "from time 0.4 to 0.5" in printed


def test_a_module_in_front_of_an_id_is_imported(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    for module in ("for_run", "for_repeat"):
        source = f"{__package__}.own_flows:block"
        code = f"import hydroenv\nhydroenv.register('{module}/Own-v0', '{source}')"
        Path(f"{module}.py").write_text(code)
    first = command("run for_run:Own --time 0.2 --checkpoint")
    record = Path("runs/Own-1/run.json")
    record.write_text(record.read_text().replace("for_run/", "for_repeat/"))
    again = command("repeat runs/Own-1 for_repeat:Own")
    assert again == first.replace("Own-1", "Own-2")


def test_train_leaves_a_policy_that_run_takes_with_its_keywords():
    printed = command(f"{TRAIN} --seed 5 --observation shear")
    before, after = (
        figure(f"mean drag {w}", printed) for w in ("without control", "with the policy")
    )
    assert figure("drag saving", printed) == approx(100 * (1 - after / before), abs=0.06)
    with Image.open("runs/Block-1/training.png") as plot:
        assert plot.format == "PNG"
    with h5py.File("runs/Block-1/training.h5") as file:
        assert len(file["training/history"]) == 32 // 2
    steps, keywords = recorded("run Block --time 10 --policy runs/Block-1")
    assert (keywords["observation"], keywords["action_interval"]) == (["shear"], 10)
    assert keywords["precision"] == "double" and steps["action"][1].all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", 1),
        ("steps", 16),
        ("num_envs", 4),
        ("episode_steps", 3),
        ("rollout_steps", 4),
        ("minibatch", 4),
        ("learning_rate", 0.01),
        ("discount", 0.5),
        ("exploration", 0.05),
    ],
)
def test_a_flag_of_train_changes_the_policy(name, value):
    (default, _), (policy, settings) = trained(), trained(f"--{name.replace('_', '-')} {value}")
    assert settings[name] == value
    assert abs(policy["weights_2"] - default["weights_2"]).max() > 1e-6


def test_the_defaults_of_train_for_a_users_flow():
    policy, settings = trained()
    expected = {"seed": 0, "episode_steps": 5, "learning_rate": 5e-4, "discount": 0.97}
    expected |= {"exploration": 0.3, "precision": "single"}
    assert settings.items() >= expected.items()
    assert [policy[f"weights_{layer}"].shape for layer in range(3)] == [(64, 4), (64, 64), (2, 64)]


def test_stability_finds_the_wakes_mode():
    line = "stability CylinderRotary --count 1 --shift 0.1+0.9j --plot modes.png"
    printed = command(line, "--mesh", RELEASED_COARSE)
    (mode,) = [line.split() for line in printed.splitlines() if line.lstrip()[0] in "+-"]
    assert list(map(float, mode[:2])) == approx([0.1511, 0.8668], abs=2e-4)
    assert mode[2] == "unstable" and Path("modes.png").stat().st_size > 1000


def test_stability_takes_a_reynolds_number_and_a_mesh():
    def slowest(*flags):
        lines = command("stability Block --shift 0", *flags).splitlines()
        return next(float(line.split()[0]) for line in lines if line.lstrip()[0] in "+-")

    assert slowest("--reynolds", 2.5, "--mesh", MESH) < slowest() < 0


@pytest.mark.slow
def test_cache_is_shown_filled_and_cleared(monkeypatch):
    def kept():
        return [path for path in Path("cache").rglob("*") if path.is_file()]

    monkeypatch.setenv("HYDROENV_CACHE_DIR", "cache")
    assert str(Path("cache").absolute()) in command("cache") == command("cache show")
    command("cache fill ChannelCylinderJets --num-envs 2 --precision single")
    assert kept()
    command("cache clear")
    assert not kept()
