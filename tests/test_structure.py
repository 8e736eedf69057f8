"""Imports point one way."""

import ast
from graphlib import TopologicalSorter

import pytest
from support import ROOT

LAYERS = [
    "errors",
    "system",
    "core",
    "config",
    "storage",
    "kernels",
    "data",
    "models",
    "trainers",
    "search",
    "verdict",
    "planner",
    "executors",
    "report",
    "engine",
    "plots",
    "api",
    "cli",
]


def module_name(file):
    parts = file.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def imports_of(file):
    names = []
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return names


def layer_of(name):
    return name.split(".")[1]


PACKAGE = ROOT / "dropsweep"
ENTRY_FILES = {PACKAGE / "__init__.py", PACKAGE / "__main__.py"}
FILES = set(PACKAGE.rglob("*.py")) - ENTRY_FILES
IMPORTS = {module_name(file): imports_of(file) for file in FILES}


def imports_of_layer(layer):
    names = set()
    for module, imported in IMPORTS.items():
        if layer_of(module) == layer:
            names.update(imported)
    return names


def test_every_layer_has_its_place():
    assert {layer_of(module) for module in IMPORTS} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    ours = [name for name in imports_of_layer(layer) if name.startswith("dropsweep.")]
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert {layer_of(name) for name in ours} <= set(allowed)


@pytest.mark.parametrize("layer", ["core", "planner"])
def test_the_rules_know_no_files_frames_or_frameworks(layer):
    libraries = {name.split(".")[0] for name in imports_of_layer(layer)}
    assert not libraries & {"torch", "hydra", "omegaconf", "pandas", "pathlib"}


@pytest.mark.parametrize("layer", [layer for layer in LAYERS if layer != "search"])
def test_only_the_search_knows_optunas_samplers_and_pruners(layer):
    for name in imports_of_layer(layer):
        assert not name.startswith(("optuna.samplers", "optuna.pruners"))


def test_no_modules_import_each_other_in_a_circle():
    def module_of(name):
        return name if name in IMPORTS else name.rpartition(".")[0]

    graph = {}
    for module, names in IMPORTS.items():
        graph[module] = {module_of(name) for name in names} & IMPORTS.keys()
    assert len(list(TopologicalSorter(graph).static_order())) == len(IMPORTS)
