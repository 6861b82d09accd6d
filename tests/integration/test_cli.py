"""The command line, and the policy's file."""

import json
import re
import shutil
import subprocess
import zipfile
from itertools import product
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from PIL import Image
from pytest import approx
from support import DATA, NAMES, ROOT, SPANS, figure, make, names_in

import hydroenv
from hydroenv.envs.registry import find_spec
from hydroenv.io.policy_file import MAX_BYTES
from hydroenv.starts.oscillation import dominant_period

POLICY = DATA / "policy-format-1.npz"  # Written by `hydroenv train CylinderRotary`.


def test_the_installed_command_lists_every_id():
    printed = subprocess.check_output(["hydroenv", "list"], text=True)
    assert [line.split()[0] for line in printed.splitlines()] == [
        find_spec(n).id for n in NAMES + SPANS
    ]


def test_run_prints_the_figures_of_the_wake(cli):
    printed = cli("run hydroenv/CylinderJets-v0 --time 50")
    assert "from time 25 to 50" in printed
    assert figure("mean drag", printed) == approx(1.488, rel=0.005)
    assert figure("lift amplitude", printed) == approx(0.3586, rel=0.015)
    assert figure("Strouhal number", printed) == approx(0.1791, rel=0.005)


def test_run_prints_the_energy_of_a_flow_without_bodies(cli):
    printed = cli("run Cavity --time 4 --precision single")
    assert figure("mean energy", printed) == approx(
        make("Cavity").unwrapped.baseline["energy"], rel=0.05
    )
    assert figure("shear amplitude", printed) > 1


@pytest.mark.slow
def test_run_finds_a_users_flow_by_its_module(cli, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    assert figure("mean drag", cli("run square_cylinder:SquareJets --time 2")) > 1
    del gym.registry["example/SquareJets-v0"]


def test_run_says_when_there_is_no_period(cli):
    assert "Strouhal number: none" in cli("run CylinderRotary --time 3 --start steady")
    assert "Strouhal number: none" in cli("run CylinderRotary --time 0.1")
    assert "Strouhal number: none" in cli("run CylinderRotary --time 40 --action-interval 4")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "CylinderRotary --time 2.5",
        "CylinderRotary --time 3",
        "CylinderRotary --time 16",
        "CylinderJets --time 2 --policy random --action-interval 0.05",
        "Cavity --time 0.4",
    ],
)
def test_run_says_when_its_window_is_too_short_for_a_period(cli, line):
    assert re.search(r"Strouhal number: none \(.*the window is too short", cli(f"run {line}"))


def test_a_part_of_a_wave_has_no_period_and_more_than_two_have_theirs():
    for samples, phase in product([*range(1, 16), 40], np.linspace(0, np.pi, 24)):
        angles = 2 * np.pi * np.arange(samples) / samples
        for held in (0.1, 0.25, 0.5, 1, 1.5):
            assert np.isnan(dominant_period(np.cos(held * angles + phase), 1))
        if samples >= 12:
            assert dominant_period(np.cos(3 * angles + phase), 1) == approx(samples / 3, rel=0.01)


def test_random_actions_follow_the_seed(cli):
    runs = [cli("run CylinderRotary --time 2 --policy random --seed", s) for s in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.slow
def test_pd_control_halves_the_lift(cli):
    gains = "--policy pd --kp 0.25 --kd 0.4 --filter-time 0.3 --sensor lift"
    printed = cli(f"run CylinderRotary --time 60 --action-interval 0.1 {gains}")
    assert figure("lift amplitude", printed) < 0.3586 / 2


def test_evaluate_takes_the_pd_flags_and_keeps_sensors_that_serve(cli):
    flags = "--policy pd --kp 0.4 --kd 0.3 --sensor lift --episodes 2 --steps 8 --json"
    printed = json.loads(cli(f"evaluate CylinderRotary {flags}"))
    controller = hydroenv.PDController(gym.make("hydroenv/CylinderRotary-v0"), kp=0.4, kd=0.3)
    expected = hydroenv.evaluate("CylinderRotary", controller, episodes=2, steps=8)
    assert printed == json.loads(expected.to_json())


def test_each_actuator_may_have_a_sensor_of_its_own(cli):
    drags = [
        figure("mean drag", cli(f"run Pinball --time 2 --policy pd --kp 1 --sensor {sensors}"))
        for sensors in ("v_0", "v_0 v_0 v_0", "v_0 v_1 p_2")
    ]
    assert drags[0] == drags[1] != drags[2]


@pytest.mark.parametrize("policy", ["shipped", "classical"])
def test_run_takes_the_controllers_that_ship(cli, policy):
    assert figure("mean drag", cli(f"run CylinderRotary --time 30 --policy {policy}")) < 1.42


def test_stability_prints_the_eigenvalue_and_draws_its_mode(cli):
    printed = cli("stability CylinderRotary --reynolds 100 --shift 0.3+0.8j --plot mode.png")
    growth, frequency, verdict = printed.splitlines()[2].split()
    assert complex(float(growth), float(frequency)) == approx(0.1511 + 0.8667j, abs=0.002)
    assert verdict == "unstable" and Path("mode.png").read_bytes().startswith(b"\x89PNG")
    assert "new .png file" in cli("stability CylinderRotary --plot mode.png", status=2)


def test_a_stored_policy_of_format_1_still_lowers_the_drag(cli):
    printed = cli("run CylinderRotary --time 70 --precision single --policy", POLICY)
    assert figure("mean drag", printed) < 0.9 * 1.488


def test_run_keeps_what_it_is_asked_to_and_never_replaces_a_result(cli):
    outputs = "--record vorticity --animate --plot --paraview --checkpoint"
    for _ in range(2):
        cli(f"run CylinderJets --time 1 --policy random {outputs}")
    first, second = sorted(Path("runs").iterdir())
    kept = "animation.gif checkpoint.h5 episode-1 episode-1.pvd plot.png recording.h5 run.json"
    assert names_in(first) == names_in(second) == kept.split()
    assert Image.open(first / "animation.gif").n_frames == 4
    with h5py.File(first / "recording.h5") as recording:
        assert len(recording["fields/vorticity"]) == 5
    assert "from time 1.5 to 2" in cli("run CylinderJets --time 1 --start", first / "checkpoint.h5")


def test_a_run_is_repeated_to_the_bit_from_its_folder_alone(cli):
    shutil.copy(POLICY, "mine.npz")
    printed = cli("run CylinderRotary --time 1 --seed 7 --policy mine.npz --checkpoint")
    record = json.loads(Path("runs/CylinderRotary-1/run.json").read_text())
    assert record["settings"]["seed"] == 7 and record["versions"]["numpy"] == np.__version__
    assert "vectors" in record["processor"]

    Path("mine.npz").unlink()
    moved = Path("runs/CylinderRotary-1").rename("moved here")
    assert cli("repeat", moved) == printed
    again = Path("runs/CylinderRotary-1/checkpoint.h5")
    assert again.read_bytes() == (moved / "checkpoint.h5").read_bytes()


def test_a_stored_record_of_format_1_is_still_repeated(cli):
    printed = cli("repeat", DATA / "run-format-1")
    assert figure("mean drag", printed) == approx(1.5276, rel=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_that_was_edited_and_saved_on_windows_is_read_alike(cli, encoding):
    printed = cli("run CylinderRotary --time 0.5 --policy random --seed 3 --checkpoint")
    file = Path("runs/CylinderRotary-1/run.json")
    record = json.loads(file.read_text()) | {"note": "für später"}
    record["settings"] |= {"seed": 3.0, "reynolds": None, "animate": False}
    text = json.dumps(record, indent="\t", sort_keys=True, ensure_ascii=False)
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert cli("repeat", file.parent) == printed.replace("Rotary-1", "Rotary-2")
    assert names_in(Path("runs/CylinderRotary-2")) == ["checkpoint.h5", "run.json"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hydroenv_run": 3}, "newer hydroenv"),
        ({"hydroenv_run": "1"}, "its 'hydroenv_run' is '1'"),
        ({"command": "cache"}, "not written by"),
        ({"settings": []}, "its 'settings' is []"),
        ({"settings": {"seed": 0.5}}, "CylinderRotary-1' has a bad setting: argument --seed"),
        ({"id": "os:CylinderRotary"}, "names a module"),
        ({"inputs": {"policy": "../secret.npz"}}, "outside its folder"),
        ({"inputs": {"policy": "lost.npz"}}, "lost.npz' is missing"),
        ({"settings": {"output": "elsewhere"}}, "forbidden setting: 'output'"),
        ({"settings": {"record": ["--output=elsewhere"]}}, "forbidden setting: 'record'"),
        ({"settings": {"reynolds": -1}}, "reynolds must be"),
        ({"processor": "x" * 100_000}, "limit"),
    ],
)
def test_a_bad_record_is_refused(cli, change, cause):
    cli("run CylinderRotary --time 0.1 --checkpoint")
    record = Path("runs/CylinderRotary-1/run.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    assert cause in cli("repeat", record.parent, status=2)
    assert [path.name for path in Path().glob("**/*/")] == ["runs", "CylinderRotary-1"]


def test_cache_shows_fills_and_clears(cli, monkeypatch, tmp_path):
    cli("cache fill CylinderRotary --num-envs 2")
    assert re.search(r"records +[1-9]", cli("cache"))
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    (tmp_path / "hydroenv-kernels").mkdir()
    (tmp_path / "hydroenv-kernels" / "entry").write_bytes(bytes(2_000_000))
    assert re.search(r"kernels +2\.0 MB", cli("cache show"))
    assert re.search(r"kernels +0\.0 MB", cli("cache clear"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("trian CylinderRotary", "'trian'"),
        ("train CylinderRotory", "Did you mean 'CylinderRotary'"),
        ("train CylinderRotary --steps 0", "--steps must be"),
        ("train CylinderRotary --mesh corse", "Did you mean 'coarse'"),
        ("train CylinderRotary --discount 2", "--discount must be"),
        ("train", "needs an ID"),
        ("train --resume nowhere", "nowhere/run.json"),
        ("train --resume nowhere --steps 5", "takes no others"),
        ("run CylinderRotary --start lost.h5 --plot", "lost.h5"),
        ("run CylinderRotary --reynold 50", "Did you mean '--reynolds'"),
        ("run CylinderRotary --reynolds fast", "'fast'"),
        ("run CylinderRotary --reynolds -5", "reynolds must be"),
        ("run CylinderRotary --time nan", "--time must be"),
        ("run CylinderRotary --seed -1", "--seed"),
        ("run CylinderRotary --policy lost.npz", "'lost.npz': No such file"),
        ("run CylinderRotary --policy pd", "needs --kp"),
        ("run CylinderRotary --kp 1", "need --policy pd"),
        ("run CylinderRotary --field speed", "needs --animate, --video or --figure"),
        ("run CylinderRotary --animate --window 50 60 0 1", "misses the flow"),
        ("run CylinderRotary --video --size 8000", "give a smaller size"),
        ("run CylinderRotary --figure png --range 1 -1", "low < high"),
        ("run CylinderRotary --figure jpeg", "'jpeg'"),
        ("run Pinball --policy pd --kp 1 2", "kp must be"),
        ("run Cavity --policy pd --kp -1e-3 --sensor lift", "no sensor 'forces'"),
        ("stability Cavity --shift nan", "finite"),
        ("run nowhere:Flow", "PYTHONPATH"),
        ("cache fill Cylinder", "Unknown environment"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(cli, line, cause):
    assert cause in cli(line, status=2)
    assert not any(Path().iterdir())


def test_an_output_folder_that_cannot_be_made_is_refused_before_training(cli):
    Path("runs").touch()
    assert "runs" in cli("train CylinderRotary", status=2)


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_a_bad_policy_is_refused_by_file_and_cause(cli):
    good = dict(np.load(POLICY))
    np.savez("newer.npz", **good | {"hydroenv_policy": 5})
    np.savez("pickled.npz", **good | {"mean": np.array([Trap()])})
    np.savez("nan.npz", **good | {"biases_0": np.nan * good["biases_0"]})
    np.savez("misfit.npz", **good | {"keywords": "{}"})
    np.savez("hijack.npz", **good | {"keywords": '{"flow": "os:abort"}'})
    np.savez("foreign.npz", x=1)
    Path("short.npz").write_bytes(POLICY.read_bytes()[:5000])
    with zipfile.ZipFile("huge.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mean.npy", bytes(MAX_BYTES + 1))
    causes = {"newer": "newer hydroenv", "nan": "no finite", "huge": "limit", "misfit": "not fit"}
    causes["hijack"] = "choose the flow"
    for file in sorted(Path().glob("*.npz")):
        message = cli("run CylinderRotary --policy", file, status=2)
        assert file.name in message and causes.get(file.stem, "damaged") in message
    assert not Path("sprung").exists()
    assert "is for hydroenv/CylinderRotary" in cli("run CylinderJets --policy", POLICY, status=2)
