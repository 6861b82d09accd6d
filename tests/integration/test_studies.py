"""Studies on a flow of 32 cells. Most run in a thread, which starts at once."""

import csv
import io
import json
import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock

import gymnasium as gym
import meshio
import numpy as np
import pytest
from pytest import approx

import hydroenv
from benchmarks.small_box import BRIEF, guess, search, small_box
from hydroenv import InputError
from hydroenv.runtime.files import exclusive_use
from hydroenv.studies.folder import stored_runs

pytestmark = pytest.mark.usefixtures("in_empty_folder")


class Counting(ThreadPoolExecutor):
    def __init__(self, on_submit=lambda: None):
        super().__init__(2)
        self.runs = 0
        self.on_submit = on_submit

    def submit(self, *arguments):
        self.runs += 1
        self.on_submit()
        return super().submit(*arguments)


@pytest.fixture
def executor():
    with Counting() as pool:
        yield pool


@pytest.fixture
def box(register):
    return register(small_box)


@pytest.fixture
def study(box, executor):
    defaults = {"tasks": box, "methods": guess, "seeds": 1, "steps": 8, "output": "out", **BRIEF}
    return partial(hydroenv.study, executor=executor, **defaults)


def constant(action):
    return lambda observation: np.array([action])


def column(rows, name):
    return [row[name] for row in rows]


def test_a_row_has_the_figures_of_evaluate_and_the_grids_keywords(study, box):
    result = study(grid={"strength": [1, 0.5], "reynolds": np.array([1, 2])}, seeds=[7])
    assert [(row["strength"], row["reynolds"]) for row in result.rows] == [
        (1, 1),
        (1, 2),
        (0.5, 1),
        (0.5, 2),
    ]
    policy = guess(None, 0, 7, None)
    expected = hydroenv.evaluate(box, policy, episodes=2, steps=4, strength=0.5, reynolds=2)
    row = result.rows[-1]
    assert (row["score"], row["saving"]) == (expected.score.mean, expected.saving.mean)
    assert (row["id"], row["method"], row["seed"], row["failed"]) == (box, "guess", 7, False)
    assert "Departures: strength, reynolds, episodes, steps" in str(result)
    assert "One seed gives no interval" in str(result) and "No baseline ships" in str(result)


def test_levels_multiply_the_tasks(study, register):
    def with_levels(level="easy"):
        return small_box(strength={"easy": 1, "hard": 0.1}[level])

    easy, hard = study(tasks=register(with_levels), levels=["easy", "hard"]).rows
    assert (easy["level"], hard["level"]) == ("easy", "hard") and easy["score"] > 5 * hard["score"]


def test_a_later_call_does_only_what_is_missing(study, executor):
    first = study(seeds=2).rows
    assert study(seeds=2).rows == first and executor.runs == 2
    more = study(methods=[guess, search], seeds={"guess": 3, "search": 1})
    assert more.rows[:2] == first and executor.runs == 4
    assert len(study(grid={"strength": [1, 2]}).rows) == 2 and executor.runs == 5


def test_without_an_output_each_study_finds_its_own_folder(study, executor):
    folders = [study(output=None, steps=steps).folder for steps in (8, 9, 8)]
    assert folders[0] == folders[2] != folders[1] and executor.runs == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": 9}, "is 8 steps, not 9"),
        ({"reynolds": 2}, "lacks its task Own-v0"),
        ({"observation": "control"}, "lacks its task"),
        ({"cost": lambda quantities: quantities["dissipation"] ** 2}, "lacks its task"),
        ({"episodes": 3}, "lacks its task"),
        ({"methods": {"guess": search}}, "'guess' had other code"),
    ],
)
def test_the_folder_of_a_different_study_is_refused(study, executor, change, cause):
    study()
    with pytest.raises(InputError, match=f"holds a different study.*{cause}"):
        study(**change)
    assert executor.runs == 1


def test_a_running_study_a_training_and_a_damaged_run_are_refused(study):
    folder = study().folder
    with exclusive_use(folder), pytest.raises(InputError, match="Another process"):
        study()
    (path,) = folder.glob("*/*/*.json")
    for text in (path.read_text().replace('"seed": 0', '"seed": "0"'), "{", "[]"):
        path.write_text(text)
        with pytest.raises(InputError, match=f"{path.name}' is damaged"):
            study()
    Path("run.json").touch()
    with pytest.raises(InputError, match="and no study"):
        study(output=".")


def holds_a_lock(make_envs, steps, seed, report, lock=Lock()):  # noqa: B008
    return lock


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": ["Own", "Cavety"]}, "Did you mean 'Cavity'"),
        ({"tasks": []}, "at least one entry"),
        ({"tasks": ["Own", "Own-v0"]}, "pose the same task"),
        ({"methods": [guess, "pppo"]}, "Did you mean 'ppo'"),
        ({"methods": [guess, guess]}, "Two methods are called 'guess'"),
        ({"methods": [constant]}, "must take make_envs, steps, seed and report"),
        ({"methods": {"a\nb": guess}}, "one line"),
        ({"methods": {"ppo (shipped)": guess}}, "Only the shipped"),
        ({"methods": {"method": "ppo", "epoch": 2}}, "Did you mean 'epochs'"),
        ({"methods": [{"method": "ppo", "steps": 2}]}, "share one budget"),
        ({"methods": [guess, "auto"]}, "Cannot run 'auto' on Own-v0: steps must be at least"),
        ({"methods": [guess, "ppo"]}, "Cannot run 'ppo' on Own-v0: steps must be at least"),
        ({"methods": [guess, holds_a_lock]}, "Cannot send the method 'holds_a_lock'"),
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": [1, 1]}, "must differ"),
        ({"seeds": 10**30}, "at most 100,000 runs"),
        ({"seeds": 10**5, "grid": {"reynolds": [1, 2]}}, "this one has 200,000"),
        ({"seeds": {"gues": 1}}, "seeds must name the methods"),
        ({"seed": 1}, "Did you mean 'seeds'"),
        ({"level": "easy"}, "takes levels"),
        ({"levels": ["easy"]}, "has no levels"),
        ({"learning_rate": 0.1}, "belongs to a method"),
        ({"grid": {"reynolds": 2}}, "must be a list"),
        ({"grid": {"reynolds": [1, -1]}}, "reynolds must be a positive number"),
        ({"grid": {"seeds": [1]}}, "cannot be in the grid"),
        ({"grid": {"reynolds": [1]}, "reynolds": 2}, "is also a keyword"),
        ({"executor": "dask"}, "executor must be"),
        ({"ray_address": "auto"}, 'needs executor="ray"'),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_a_mistake_is_refused_before_any_run(study, executor, change, message):
    with pytest.raises(InputError, match=message):
        study(**change)
    assert executor.runs == 0


def raises_for_seed_1(make_envs, steps, seed, report):
    if seed == 1:
        raise SystemExit("no\nluck")
    return constant(-1)


def test_a_run_that_raises_counts_against_its_method_and_is_repeated_on_request(study, executor):
    result = study(methods=raises_for_seed_1, seeds=3)
    assert column(result.rows, "failed") == [False, True, False]
    assert column(result.rows, "error")[1] == "SystemExit: no luck"
    assert result.summary[0]["score"] == approx((2 * result.rows[0]["score"] - 1) / 3)
    assert "In 1 run, raises_for_seed_1 failed" in str(result)
    assert "in raises_for_seed_1" in list(stored_runs(result.folder))[1].outcome.traceback
    study(methods=raises_for_seed_1, seeds=3)
    assert executor.runs == 3
    study(methods=raises_for_seed_1, seeds=3, retry_failed=True)
    assert executor.runs == 4


@pytest.mark.parametrize("policy", [None, "shipped", constant(np.nan)])
def test_a_method_without_a_policy_fails_and_can_be_mended(study, policy):
    (row,) = study(methods={"mine": lambda *arguments: policy}).rows
    assert row["failed"] and "policy" in row["error"]
    assert not study(methods={"mine": guess}).rows[0]["failed"]


def step_forever(envs):
    while True:
        envs.step(np.zeros((3, 1)))


def copy_forever(envs):
    while True:
        deepcopy(envs).step(np.zeros((3, 1)))


def differentiate_forever(envs):
    while True:
        envs.gradient(np.zeros((2, 3, 1)))


@pytest.mark.parametrize("spend", [step_forever, copy_forever, differentiate_forever])
def test_a_method_is_stopped_at_its_budget(study, spend):
    def greedy(make_envs, steps, seed, report):
        envs = make_envs(3, max_episode_steps=-1)
        envs.reset()
        if seed:
            report(constant(-1))
        spend(envs)

    result = study(methods=greedy, seeds=2, steps=10)
    silent, reporting = result.rows
    assert silent["steps"] == reporting["steps"] == 9
    assert silent["failed"] and "would pass its budget of 10" in silent["error"]
    assert not reporting["failed"] and reporting["score"] > 0.3
    assert "the policy that it last reported counts" in str(result)


def test_a_report_is_scored_as_the_final_policy_is_and_costs_the_method_nothing(study):
    def improving(make_envs, steps, seed, report):
        envs = make_envs(2)
        envs.reset()
        for action in (0, -0.5, -1):
            envs.step(np.zeros((2, 1)))
            report(constant(action))
        return constant(-1)

    result = study(methods=improving, steps=6, evaluation_steps=8)
    assert column(result.curves, "steps") == [2, 4, 6, 6]
    none, half, full, final = column(result.curves, "score")
    assert none == 0 < half < full == final == result.rows[0]["score"]
    seconds = column(result.curves, "seconds")
    assert seconds == sorted(seconds) and seconds[-1] == result.rows[0]["seconds"]


def test_a_curve_credits_a_run_with_a_score_only_once_it_has_it(study):
    def late(make_envs, steps, seed, report):
        envs = make_envs(1 + seed)
        envs.reset()
        envs.step(np.zeros((1 + seed, 1)))
        return constant(-1)

    result = study(methods=late, seeds=2)
    comparison = result._comparison
    steps, scores = comparison.curve(*comparison.runs, "late", "steps")
    assert steps.tolist() == [0, 1, 2]
    assert scores[:, 0] == approx(result.rows[0]["score"] * np.array([0, 0.5, 1]))


def test_a_method_that_seeds_nothing_still_repeats(study):
    def careless(make_envs, steps, seed, report):
        envs = make_envs(1)
        observation, _ = envs.reset(options={"perturbation": 0.1})
        noise = np.random.rand() + envs.action_space.sample().item()  # noqa: NPY002
        return constant(0.1 * (observation.sum() + noise))

    first, second = (study(methods=careless, seeds=2, output=name).rows for name in "ab")
    assert column(first, "score") == column(second, "score")
    assert first[0]["score"] != first[1]["score"]


@pytest.mark.slow
def test_a_built_in_method_gives_the_policy_of_train(study, box):
    auto = {"method": "auto", "num_envs": 2}
    ppo = {"method": "ppo", "num_envs": 16, "rollout_steps": 16, "epochs": 1}
    result = study(methods=[auto, ppo], seeds=[3], steps=3000)
    auto_row, ppo_row = result.rows
    training = hydroenv.train(box, **auto, seed=3, steps=3000)
    (path,) = result.folder.glob("*/*/auto-3.npz")
    assert path.read_bytes() == (training.folder / "policy.npz").read_bytes()
    expected = hydroenv.evaluate(box, path, episodes=2, steps=4)
    assert (auto_row["steps"], auto_row["score"]) == (training.steps, expected.score.mean)
    assert not ppo_row["failed"] and 2500 < ppo_row["steps"] <= 3000
    assert column(result.curves, "method").count("ppo") > 3


def test_a_flows_files_and_cost_travel_with_the_run(study, register):
    home = Path("home")
    home.mkdir()
    grid = small_box().meshes["default"].source
    triangles = [("triangle", grid.cells_dict["triangle"])]
    for name in ("listed.xdmf", "given.xdmf"):  # Each has a second file, of HDF5.
        meshio.write(home / name, meshio.Mesh(grid.points, triangles))
    sides = {
        "left": lambda x, y: x < 0.01,
        "right": lambda x, y: x > 6.28,
        "bottom": lambda x, y: y < 0.01,
        "top": lambda x, y: y > 6.28,
    }
    (home / "limit.txt").write_text("0.5")

    def flow():
        box = small_box(strength=float((home / "limit.txt").read_text()))
        return replace(box, meshes={"listed": hydroenv.Mesh(home / "listed.xdmf", sides)})

    id = register(flow)
    env = gym.make_vec(id)
    env.reset(seed=0, options={"perturbation": 0.3})
    env.save(home / "start.h5")
    keywords = {"start": "home/start.h5", "cost": lambda values: values["dissipation"] ** 2}
    expected = hydroenv.evaluate(id, guess(None, 0, 0, None), episodes=2, steps=4, **keywords)

    for name, mesh in {"listed": None, "given": hydroenv.Mesh("home/given.xdmf", sides)}.items():
        with Counting(on_submit=lambda: home.rename("hidden")) as far_away:
            (row,) = study(tasks=id, executor=far_away, output=name, mesh=mesh, **keywords).rows
        shutil.move("hidden", home)
        assert (row["error"], row["score"]) == ("", expected.score.mean)
    assert hydroenv.get_flow(id).meshes["listed"].source == home / "listed.xdmf"


def test_names_stay_text_in_csv_latex_and_the_plot(study):
    names = ['=cmd|"a",b', r"[\input{x}] 5% & $a_b^{--}$ #~<", "_1e5", "../Öl/"]
    result = study(methods=dict.fromkeys(names, guess), seeds=2)
    rows = list(csv.DictReader(io.StringIO(result.to_csv("rows.csv"))))
    assert column(rows, "method")[::2] == [f"'{names[0]}", *names[1:]]
    assert '"_1e5"' in Path("rows.csv").read_text(encoding="utf-8")
    assert float(rows[0]["score"]) == result.rows[0]["score"]
    assert (
        r"{[}\textbackslash{}input\{x\}{]} 5\% \& \$a\_b\textasciicircum{}\{-{}-\}\$ "
        r"\#\textasciitilde{}\textless{} & 2 & 0 & "
    ) in result.to_latex()
    result.plot("curves.svg")
    drawn = Path("curves.svg").read_text(encoding="utf-8")
    assert "_1e5, 2 seeds" in drawn and r"\input{x}] 5%" in drawn
    assert result.probability(names[0], names[1]).value == 0.5
    assert "With fewer than 10 seeds" in str(result)
    assert len(list(result.folder.glob("*/*/*.json"))) == 8


def test_the_probabilities_are_in_csv_and_latex(study):
    result = study(methods={"TD(λ), Δt ≤ 1": lambda *_: constant(-1), "guess": guess}, seeds=2)
    (row,) = csv.DictReader(io.StringIO(result.to_csv(table="probabilities")))
    bounds = [float(row[name]) for name in ("score", "score_low", "score_high")]
    assert bounds == list(result.probability(row["first"], row["second"])) and row["tasks"] == "1"
    latex = result.to_latex(table="probabilities")
    assert r"TD($\lambda$), $\Delta$t $\leq$ 1 beats guess & 1 & 100 [34, 100] & " in latex
    assert study(output="alone").to_csv(table="probabilities") == '"first","second","tasks"\n'


@pytest.mark.filterwarnings("default")
def test_many_warnings_do_not_hide_a_failure(study):
    def talkative(make_envs, steps, seed, report):
        for number in range(6):
            warnings.warn(f"Remark {number}.", stacklevel=1)
        return constant(-1) if seed else None

    assert "In 1 run, talkative failed" in str(study(methods=talkative, seeds=2))


def dies_for_seed_1(make_envs, steps, seed, report):
    if seed == 1 and not Path("has-died").exists():
        Path("has-died").touch()
        os._exit(1)
    return constant(-1)


@pytest.mark.slow
def test_a_workers_death_fails_one_run_which_the_next_call_repeats(study, executor):
    rows = study(methods=dies_for_seed_1, seeds=4, executor=None, workers=2).rows
    assert column(rows, "failed") == [False, True, False, False]
    assert rows[1]["error"].startswith("WorkerDied")
    again = study(methods=dies_for_seed_1, seeds=4).rows
    assert not again[1]["failed"] and executor.runs == 1


FILE = """
tasks = ["Own"]
methods = { "Our search" = "benchmarks.small_box:search" }
seeds = 2
steps = 4
episodes = 2
evaluation_steps = 4

[grid]
reynolds = [1, 2]
"""


@pytest.mark.slow
def test_the_command_reads_a_file_as_windows_saves_it(cli, study):
    Path("paper").mkdir()
    file = Path("paper/first.toml")
    file.write_text(FILE, encoding="utf-8-sig", newline="\r\n")
    arguments = {"methods": {"Our search": search}, "seeds": 2, "grid": {"reynolds": [1, 2]}}
    expected = study(**arguments, steps=4, output="paper/first")
    printed = cli(f"study {file} --import benchmarks.small_box")  # It finds all its runs done.
    rows = list(
        csv.DictReader(Path("paper/first/rows.csv").read_text(encoding="utf-8").splitlines())
    )
    assert list(map(float, column(rows, "seconds"))) == column(expected.rows, "seconds")
    assert "All 2 tasks" in printed and printed.endswith("folder: paper/first\n")
    assert Path("paper/first/curves.pdf").read_bytes().startswith(b"%PDF")
    assert r"\toprule" in Path("paper/first/summary.tex").read_text(encoding="utf-8")
    file.write_text(FILE, encoding="utf-16")
    assert cli(f"study {file} --import benchmarks.small_box") == printed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "sedes", "Did you mean 'seeds'"),
        ("tasks", "task", "needs a key such as tasks"),
        ('"Own"', '"Owl"', "Unknown environment 'Owl'"),
        ('"Own"', '"this:Own"', "add `--import this`"),
        ("benchmarks.small_box:search", "this:s", "add `--import this`"),
        ("seeds = 2", 'cost = "this:s"', "add `--import this`"),
        (":search", ":research", "there is no function"),
        ("benchmarks.small_box:search", "PPO", "Unknown method 'PPO'"),
        ("seeds = 2", "seeds = 2,", "line 4"),
        ("seeds = 2", 'mesh = "lost.msh"', "Unknown mesh 'paper/lost.msh'"),
        ("seeds = 2", 'flow = "this:s"', "Unknown keyword"),
        ("[1, 2]", "[1, 2]\nworkers = 2", "workers cannot be in the grid"),
        pytest.param("[1, 2]", json.dumps([1] * 400_000), "larger than the limit", id="large"),
    ],
)
def test_a_mistake_in_a_file_is_refused(cli, box, old, new, message):
    Path("paper").mkdir()
    Path("paper/study.toml").write_text(FILE.replace(old, new))
    assert message in cli("study paper/study.toml --import benchmarks.small_box", status=2)
    assert not Path("paper/study").exists()
