"""The command line, and the policy's file."""

import re
import subprocess
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import NAMES, ROOT, make

from hydroenv.cli import main
from hydroenv.control import ppo
from hydroenv.control.policy import MAX_BYTES, Policy

# Written by `hydroenv train CylinderRotary`. A file of each format stays here for good.
POLICY = ROOT / "tests" / "data" / "policy-format-1.npz"


@pytest.fixture
def hydroenv(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives what it printed, or its one line of error."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more, status=0):
        assert main([*line.split(), *map(str, more)]) == status
        printed, errors = capsys.readouterr()
        if status:
            assert not printed and len(errors.splitlines()) == 1
        return errors if status else printed

    return command


def figure(name, printed):
    return float(re.search(rf"^{name}: (\S+)", printed, re.MULTILINE)[1])


def test_the_installed_command_lists_every_id():
    printed = subprocess.check_output(["hydroenv", "list"], text=True)
    assert [line.split()[0] for line in printed.splitlines()] == [f"hydroenv/{n}-v0" for n in NAMES]


def test_run_prints_the_figures_of_the_wake(hydroenv):
    printed = hydroenv("run hydroenv/CylinderJets-v0 --time 50")
    assert "from time 25 to 50" in printed
    assert figure("mean drag", printed) == approx(1.488, rel=0.005)
    assert figure("lift amplitude", printed) == approx(0.3586, rel=0.015)
    assert figure("Strouhal number", printed) == approx(0.1791, rel=0.005)


def test_run_prints_the_energy_of_a_flow_without_bodies(hydroenv):
    printed = hydroenv("run Cavity --time 4 --precision single")
    assert figure("mean energy", printed) == approx(
        make("Cavity").unwrapped.baseline["energy"], rel=0.05
    )
    assert figure("shear amplitude", printed) > 1


def test_run_finds_a_users_flow_by_its_module(hydroenv, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    assert figure("mean drag", hydroenv("run square_cylinder:SquareJets --time 2")) > 1
    del gym.registry["example/SquareJets-v0"]


def test_run_says_when_there_is_no_period(hydroenv):
    assert "Strouhal number: none" in hydroenv("run CylinderRotary --time 3 --start steady")
    assert "Strouhal number: none" in hydroenv("run CylinderRotary --time 0.1")
    assert "Strouhal number: none" in hydroenv("run CylinderRotary --time 40 --action-interval 4")


def test_random_actions_follow_the_seed(hydroenv):
    runs = [hydroenv("run CylinderRotary --time 2 --policy random --seed", s) for s in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_pd_control_halves_the_lift(hydroenv):
    gains = "--policy pd --kp 0.25 --kd 0.4 --filter-time 0.3 --sensor lift"
    printed = hydroenv(f"run CylinderRotary --time 60 --action-interval 0.1 {gains}")
    assert figure("lift amplitude", printed) < 0.3586 / 2


def test_stability_prints_the_eigenvalue_and_draws_its_mode(hydroenv):
    printed = hydroenv("stability CylinderRotary --reynolds 100 --shift 0.3+0.8j --plot mode.png")
    growth, frequency, verdict = printed.splitlines()[2].split()
    assert complex(float(growth), float(frequency)) == approx(0.1511 + 0.8667j, abs=0.002)
    assert verdict == "unstable" and Path("mode.png").read_bytes().startswith(b"\x89PNG")
    assert "new .png file" in hydroenv("stability CylinderRotary --plot mode.png", status=2)


def test_a_stored_policy_of_format_1_still_lowers_the_drag(hydroenv):
    printed = hydroenv("run CylinderRotary --time 70 --precision single --policy", POLICY)
    assert figure("mean drag", printed) < 0.9 * 1.488


def test_train_saves_a_policy_that_run_repeats_and_keeps_earlier_results(hydroenv):
    earlier = Path("runs/CylinderRotary-1")
    earlier.mkdir(parents=True)
    printed = hydroenv("train CylinderRotary --steps 160 --num-envs 2")
    before, after = (figure(f"mean drag with{w}", printed) for w in ("out control", " the policy"))
    saving = re.fullmatch(r"drag saving: (-?\d+\.\d) %", printed.splitlines()[-1])
    assert float(saving[1]) == approx(100 * (1 - after / before), abs=0.06)

    folder = Path("runs/CylinderRotary-2")
    assert not any(earlier.iterdir())
    assert (folder / "training.png").read_bytes().startswith(b"\x89PNG")
    again = hydroenv("run CylinderRotary --seed 2 --policy", folder)
    assert figure("mean drag", again) == approx(after, rel=1e-3)


def test_a_policy_acts_as_the_model_that_it_came_from(tmp_path):
    keywords = {"observation": ["control", "forces"]}
    env = ppo.VecNormalize(ppo.make_vec_env("CylinderRotary", 2, **keywords))
    model = ppo.PPO("MlpPolicy", env, n_steps=4, batch_size=8, learning_rate=0.01, seed=0).learn(8)
    ppo._as_policy(model, env, "any", keywords).save(tmp_path / "policy.npz")
    policy = Policy.load(tmp_path / "policy.npz")
    for observation in np.random.default_rng(0).normal(size=(5, 3)):
        expected, _ = model.predict(env.normalize_obs(observation), deterministic=True)
        assert_allclose(policy(observation), expected, atol=1e-6)


def test_cache_shows_fills_and_clears(hydroenv, monkeypatch, tmp_path):
    hydroenv("cache fill CylinderRotary --num-envs 2")
    assert re.search(r"records +[1-9]", hydroenv("cache"))
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    (tmp_path / "hydroenv-kernels").mkdir()
    (tmp_path / "hydroenv-kernels" / "entry").write_bytes(bytes(2_000_000))
    assert re.search(r"kernels +2\.0 MB", hydroenv("cache show"))
    assert re.search(r"kernels +0\.0 MB", hydroenv("cache clear"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("trian CylinderRotary", "'trian'"),
        ("train CylinderRotory", "Did you mean 'CylinderRotary'"),
        ("train CylinderRotary --steps 0", "--steps must be"),
        ("train CylinderRotary --mesh corse", "Did you mean 'coarse'"),
        ("run CylinderRotary --reynold 50", "Did you mean '--reynolds'"),
        ("run CylinderRotary --reynolds fast", "'fast'"),
        ("run CylinderRotary --reynolds -5", "reynolds must be"),
        ("run CylinderRotary --time nan", "--time must be"),
        ("run CylinderRotary --seed -1", "--seed"),
        ("run CylinderRotary --policy lost.npz", "'lost.npz': No such file"),
        ("run CylinderRotary --policy pd", "needs --kp"),
        ("run CylinderRotary --kp 1", "need --policy pd"),
        ("run Pinball --policy pd --kp 1 2", "kp must be"),
        ("run Cavity --policy pd --kp -1e-3 --sensor lift", "no sensor 'forces'"),
        ("stability Cavity --shift nan", "finite"),
        ("run nowhere:Flow", "PYTHONPATH"),
        ("cache fill Cylinder", "Unknown environment"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(hydroenv, line, cause):
    assert cause in hydroenv(line, status=2)
    assert not any(Path().iterdir())


def test_an_output_folder_that_cannot_be_made_is_refused_before_training(hydroenv):
    Path("runs").touch()
    assert "runs" in hydroenv("train CylinderRotary", status=1)


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_a_bad_policy_is_refused_by_file_and_cause(hydroenv):
    good = dict(np.load(POLICY))
    np.savez("newer.npz", **good | {"hydroenv_policy": 2})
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
        message = hydroenv("run CylinderRotary --policy", file, status=2)
        assert file.name in message and causes.get(file.stem, "damaged") in message
    assert not Path("sprung").exists()
    assert "is for hydroenv/CylinderRotary" in hydroenv(
        "run CylinderJets --policy", POLICY, status=2
    )
