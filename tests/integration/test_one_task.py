"""An id and a level name one task, whichever function or command uses them."""

import gymnasium as gym
import pytest

from hydroenv.cli.arguments import parse
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.flows.registry import RECORDS
from hydroenv.training import METHODS, plan
from hydroenv.training.defaults import defaults_for

each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.id)


class Stopped(Exception):
    pass


@each_record
def test_every_method_trains_on_the_task_of_gym_make(record, monkeypatch):
    def stop(id, num_envs, config):
        raise Stopped(config)

    monkeypatch.setattr(plan, "native_batch", stop)
    spec = find_spec(record.id)
    for method in METHODS:
        arguments = parse(["train", record.id, "--method", method])
        with pytest.raises(Stopped) as stopped:
            arguments.command(arguments)
        (config,) = stopped.value.args
        assert config.to_keywords() == {"precision": "single"}
        defaults = defaults_for(record.make_flow(), method)
        assert defaults.episode_steps == gym.spec(spec.id).max_episode_steps


@each_record
def test_whole_rollouts_of_the_gradient_method_fill_the_tasks_episode(record):
    defaults = defaults_for(record.make_flow(), "gradient")
    assert defaults.episode_steps % defaults.rollout_steps == 0


def test_flags_override_the_task(monkeypatch):
    def stop(id, num_envs, config):
        raise Stopped(Setup.of(find_spec(id).kwargs["flow"], config))

    monkeypatch.setattr(plan, "native_batch", stop)
    arguments = parse(["train", "Cavity", "--observation", "velocity", "--episode-steps", "7"])
    with pytest.raises(Stopped) as stopped:
        arguments.command(arguments)
    assert stopped.value.args[0].task.observation == ["velocity"]
    assert arguments.episode_steps == 7


def test_list_shows_each_tasks_sensors_cost_and_episode(cli):
    lines = {line.split()[0]: line for line in cli("list").splitlines()}
    assert list(lines) == [f"hydroenv/{record.id}" for record in RECORDS]
    expected = "Sensors: forces. Cost: drag + 0.2 abs(lift). Episode: 160 actions of 0.25."
    assert lines["hydroenv/CylinderRotary-v0"].endswith(expected)
    assert "Cost: -lift / (drag + power)." in lines["hydroenv/Airfoil-v1"]
    assert "velocity at 2 probes, shear" in lines["hydroenv/BackwardStep-v1"]
