"""The architecture: a layer imports only from the layers under it, and no import goes round."""

import ast
import re
from graphlib import TopologicalSorter

import pytest
from support import ROOT

import hydroenv

# From the lowest to the highest.
LAYERS = ["runtime", "geometry", "shapes", "spec", "control", "flows", "fem", "stepping"]
LAYERS += ["measures", "starts", "tasks", "viz", "config", "io", "simulation", "envs", "wrappers"]
LAYERS += ["sb3", "torch", "torchrl", "pettingzoo", "policies", "analysis", "open_loop"]
LAYERS += ["evaluation", "training", "studies", "checking", "cli"]
ADAPTERS = ("sb3.py", "torch.py", "torchrl.py", "pettingzoo.py")
# What may be imported only in these places.
CONFINED = {
    "gymnasium": (
        "envs/",
        "wrappers/",
        "control/",
        "simulation/batch.py",
        "evaluation/",
        "studies/",
        "cli/",
        "training/scaled_env.py",
        *ADAPTERS,
    ),
    "matplotlib": ("viz/", "wrappers/plotter.py"),
    "PIL": ("viz/",),
    "ufl": ("fem/", "stepping/engines/firedrake/"),
    "firedrake": (),  # It comes through runtime/firedrake.py, which sets up its caches.
    "hydroenv.runtime.firedrake": ("fem/", "stepping/engines/firedrake/"),
    "hydroenv.stepping.engines.compiled": ("stepping/engines/compiled/",),
    "hydroenv.stepping.engines.firedrake": ("stepping/engines/firedrake/",),
    "hydroenv.stepping.engines.torch": ("stepping/engines/torch/",),
    "triton": ("stepping/engines/torch/cuda/",),
    "unittest": (),  # No other library is patched.
}
PACKAGE = ROOT / "hydroenv"
MODULES = sorted(str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py"))
MODULES.remove("__init__.py")


def imports(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "A relative import would escape this test."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_under_it(layer):
    modules = [module for module in MODULES if module.startswith((f"{layer}/", f"{layer}.py"))]
    assert modules
    for module in modules:
        for name in imports(module):
            if name.startswith("hydroenv."):
                assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), (module, name)
            for confined, places in CONFINED.items():
                if f"{name}.".startswith(f"{confined}."):
                    assert module.startswith(places), (module, name)


def dotted_name(module):
    return "hydroenv." + module.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def test_there_is_no_import_circle_even_through_lazy_imports():
    known = set(map(dotted_name, MODULES))
    needs = {}
    for module in MODULES:
        # An imported name is either a module or something in one.
        imported = {name if name in known else name.rpartition(".")[0] for name in imports(module)}
        needs[dotted_name(module)] = imported & known
    assert "hydroenv.stepping.guard" in needs["hydroenv.stepping.discretisation"]
    assert set(TopologicalSorter(needs).static_order()) == known  # It raises at a circle.


@pytest.mark.parametrize("module", MODULES)
def test_no_module_reads_anothers_underscored_names(module):
    tree = ast.parse((PACKAGE / module).read_text())
    assert not [name for name in imports(module) if "._" in name and "hydroenv" in name]
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
    own |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    private = {node.attr for node in attributes if re.fullmatch("_[a-z].*[^_]", node.attr)}
    assert private - own <= {"_make", "_replace", "_asdict", "_fields"}  # A named tuple's.


def test_every_module_is_in_a_layer():
    assert {module.split("/")[0].removesuffix(".py") for module in MODULES} == set(LAYERS)


def test_the_package_shows_only_its_public_names():
    assert {name for name in vars(hydroenv) if name[0] != "_"} - set(LAYERS) == set(
        hydroenv.__all__
    )
