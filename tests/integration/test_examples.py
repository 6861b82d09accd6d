"""The examples, run small: from an empty folder, on the package as pip installs it."""

import re
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from support import ROOT, episode, figure, make, mpiexec, output_of, python

EXAMPLES = ROOT / "examples"
pytestmark = pytest.mark.usefixtures("installed")


def main(example, arguments):
    """The numbers that an example's `main` returns."""
    code = f"""
sys.path.append({str(EXAMPLES)!r})
import numpy as np
from {example} import main
print(*np.ravel(main({arguments})))
"""
    return np.loadtxt(python(code).splitlines()[-1:])


def with_plot(example, arguments):
    result = main(example, f"{arguments}, plot='plot.png'")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    return result


def test_every_example_has_a_test():
    test_files = [Path(__file__), Path(__file__).with_name("test_study_baselines.py")]
    tested = "".join(file.read_text() for file in test_files)
    programs = [path.stem for path in EXAMPLES.glob("*.py") if "__main__" in path.read_text()]
    assert [name for name in programs if name not in tested] == []


@pytest.mark.slow
def test_wake_feedback_lowers_the_drag():
    without, controlled = main("wake_feedback", "np.array([0, 0.6]), duration=40")
    assert without == approx(1.488, rel=0.005) and controlled < 1.41


@pytest.mark.slow
def test_a_square_cylinder_gets_the_batch_the_guard_and_the_sensors():
    path = EXAMPLES / "square_cylinder.py"
    assert len(path.read_text().splitlines()) < 50
    figures = re.findall(r"drag (\S+), lift (\S+)", output_of([sys.executable, path]))
    (drag, lift), blowing, sucking, one_sided = np.array(figures, dtype=float)
    # Simulations of a square at Re 100 give a drag of about 1.5, and near walls raise it.
    assert 1.5 < drag < 1.9 and abs(lift) < 0.05
    assert sucking[0] < drag < blowing[0] and one_sided[1] < -0.2


@pytest.mark.slow
def test_stirring_mixes_the_dye():
    unstirred, pushed, waved = main("dye_mixer", "(1,), duration=12")
    # The dye enters with a variance of 0.2. Diffusion alone removes about a third of that.
    assert unstirred == approx(0.127, rel=0.01)
    assert pushed < 0.8 * unstirred and waved < 0.15 * unstirred


@pytest.mark.slow
def test_sb3s_ppo_learns_within_two_episodes():
    first, second = main("train_with_sb3", "'ppo', steps=5120")
    assert second > first + 3


@pytest.mark.slow
def test_sb3s_sac_learns():
    first, *_, last = main("train_with_sb3", "'sac', steps=3840, episode_steps=60")
    assert last > first + 3


@pytest.mark.slow
def test_ppo_across_ranks_learns_from_two_batches_and_keeps_its_weights_equal():
    flags = ["--updates", "4", "--steps", "40"]
    printed = mpiexec(2, [sys.executable, EXAMPLES / "train_with_mpi.py", *flags])
    rewards = np.loadtxt(re.findall(r"\[(.*)\]", printed))
    assert re.findall(r"differ by (\S+)", printed) == ["0"] * 4
    assert (rewards[:, 0] != rewards[:, 1]).all() and rewards[-1].mean() > rewards[0].mean()


@pytest.mark.slow
def test_rllib_trains_remote_runners_with_many_sensors_or_many_agents_and_no_warning(ray_variables):
    code = f"""
sys.path.append({str(EXAMPLES)!r})
import os, ray, train_with_rllib, agents_with_rllib
os.dup2(1, 2)
ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=200_000_000)
for sensors in (1, 210):
    train_with_rllib.train(iterations=2, runners=2, num_envs=2, rollout=85, sensors=sensors)
agents_with_rllib.train(iterations=2, runners=1, episode_steps=4)
"""
    printed = python(code, **ray_variables)
    returns = np.array(re.findall(r"iteration 2: return (\S+),", printed), dtype=float)
    assert len(returns) == 2 and (np.abs(returns) < 100).all()
    rewards = np.array(re.findall(r"12 agents, mean reward (\S+)", printed), dtype=float)
    assert len(rewards) == 2 and (np.abs(rewards) > 0).all() and (np.abs(rewards) < 2).all()
    assert not re.search("read-only|not writ", printed)


def test_pd_halves_the_lift():
    assert with_plot("pd_sweep", "50, kp=np.array([0.25, 0.5]), kd=np.array([0.2, 0.4])") < 0.5


@pytest.mark.slow
def test_pyadjoint_finds_the_best_actions():
    gain = with_plot("open_loop_pyadjoint", "actions=2, interval=0.025, iterations=6")
    env = make(action_interval=0.025, max_dt=0.0125)
    grid = {pair: episode(env, pair)["reward"].mean() for pair in product((-0.6, 0, 0.6), repeat=2)}
    assert gain == approx(max(grid.values()) - grid[0, 0], rel=0.05) and gain > 0


@pytest.mark.slow
def test_planning_ahead_lowers_the_drag():
    assert with_plot("receding_horizon", "duration=4, horizon=32, iterations=2") > 0.002


@pytest.mark.slow
def test_backpropagation_finds_a_policy_that_lowers_the_drag():
    assert with_plot("backpropagate_policy", "updates=3, window=24, duration=30") > 0.01


@pytest.mark.slow
def test_the_nonlinear_optimal_perturbation_beats_the_linear_one_at_its_own_energy():
    small, linear, nonlinear = with_plot("optimal_perturbation", "1, duration=6, iterations=4")
    assert small > linear > 1 and nonlinear > 1.02 * linear


@pytest.mark.slow
def test_lqg_holds_the_unstable_steady_flow():
    assert with_plot("lqg", "'CylinderRotary', duration=150") < 0.01


@pytest.mark.slow
def test_feed_forward_damps_the_noise_behind_the_step():
    without, controlled = main("feed_forward", "actions=100, reynolds=300, refine=0.6")
    assert controlled < 0.8 * without


@pytest.mark.slow
def test_the_lift_follows_its_signal():
    without, controlled = main("track_lift", "duration=6, horizon=6, iterations=4")
    assert controlled < 0.3 * without


@pytest.mark.slow
def test_feedback_rejects_most_of_a_gust():
    without, controlled = main("reject_gust", "np.array([0, 4]), duration=12, seed=0")
    assert controlled < 0.5 * without


@pytest.mark.slow
def test_sampled_plans_lower_the_drag():
    assert with_plot("sampling_mpc", "duration=4, horizon=24, samples=8") > 0.002


@pytest.mark.slow
def test_one_policy_is_judged_at_each_reynolds_number(cli):
    flags = "--steps 16 --num-envs 2 --rollout-steps 8 --minibatch 8 --no-spin-up --reynolds 10 20"
    printed = cli(f"train ChannelCylinderJets {flags} --observation control pressure reynolds")
    savings = main("across_reynolds", "'runs/ChannelCylinderJets-1', [10, 15, 20], 5, 'coarse'")
    assert 100 * savings[2] == approx(figure("drag saving at Re 20", printed), abs=0.1)
    assert len(set(savings)) == 3


def test_kolmogorovs_flow_is_made_laminar():
    free, controlled = main("kolmogorov", "n=2, cells=12, reynolds=10, duration=20")
    assert free > 1 and controlled < 1e-3 * free


def test_pd_lowers_the_nusselt_number():
    without, controlled = main("convection_pd", "'v', kp=[2], kd=[0], starts=8")
    assert controlled < 0.97 * without


def test_the_manual_quotes_the_wing_as_it_is_and_the_wing_can_be_checked():
    program = [line.strip() for line in (EXAMPLES / "wing.py").read_text().splitlines()]
    page = (ROOT / "docs" / "own-flow.md").read_text()
    quoted = "".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL)).splitlines()
    assert len(quoted) > 10 and {line.strip() for line in quoted} <= set(program)
    code = f"""
sys.path.append({str(EXAMPLES)!r})
from hydroenv.cli import main
main(["check", "wing:Wing", "--dry-run"])
"""
    assert "twice the box" in python(code)
