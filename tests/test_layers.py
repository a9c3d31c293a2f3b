"""Imports run one way: each layer imports only from itself and those before it."""

import ast
from pathlib import Path

import riskwise

LAYERS = (
    *("version", "errors", "words", "rows", "specs", "runtime", "inference", "solvers"),
    *(
        "outcomes",
        "data",
        "imputation",
        "measures",
        "models",
        "families",
        "validation",
        "planning",
        "reports",
    ),
    *("commands", "__init__", "results", "estimators", "cli", "__main__"),
)
ROOT = Path(riskwise.__file__).parent


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            )
            for package, layer, *_ in (f"{name}.__init__".split(".") for name in names):
                if package == "riskwise":
                    yield layer


def test_imports_run_one_way():
    backward = [
        (str(path.relative_to(ROOT)), layer)
        for path in ROOT.rglob("*.py")
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))
    ]

    assert sorted(backward) == [
        ("models/base.py", "__init__"),
        ("models/base.py", "results"),
    ]  # Model.predict
