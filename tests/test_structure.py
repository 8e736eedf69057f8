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
    "executors",
    "verdict",
    "report",
    "engine",
    "plots",
    "api",
    "cli",
]


def imports_of(file):
    nodes = list(ast.walk(ast.parse(file.read_text())))
    names = [
        f"{node.module}.{each.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for each in node.names
    ]
    return names + [
        alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names
    ]


IMPORTS = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): imports_of(
        file
    )
    for file in (ROOT / "dropsweep").rglob("*.py")
    if not (file.parent.name == "dropsweep" and file.name.startswith("__"))
}


@pytest.mark.parametrize("layer", sorted({module.split(".")[1] for module in IMPORTS}))
def test_a_layer_imports_only_those_before_it(layer):
    names = {
        name for module, names in IMPORTS.items() if module.split(".")[1] == layer for name in names
    }
    assert {name.split(".")[1] for name in names if name.startswith("dropsweep.")} <= {
        *LAYERS[: LAYERS.index(layer) + 1]
    }
    libraries = {name.split(".")[0] for name in names}
    assert layer != "core" or not libraries & {"torch", "hydra", "omegaconf", "pathlib"}
    assert layer == "search" or not any(
        name.startswith(("optuna.samplers", "optuna.pruners")) for name in names
    )


def test_no_modules_import_each_other_in_a_circle():
    def module_of(name):
        return name if name in IMPORTS else name.rpartition(".")[0]

    graph = {
        module: {module_of(name) for name in names} & IMPORTS.keys()
        for module, names in IMPORTS.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(IMPORTS)
