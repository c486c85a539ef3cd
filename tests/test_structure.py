import ast
import re
import subprocess
import sys
from pathlib import Path

import bayesirr

LAYERS = ["common", "data", "stan", "decisions", "models", "studies", "referees", "present"]
PACKAGE = Path(bayesirr.__file__).parent


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for at, layer in enumerate(LAYERS):
        for file in (PACKAGE / layer).rglob("*.py"):
            names = [name.split(".") for name in imports(file)]
            assert {name[1] for name in names if name[0] == "bayesirr"} <= set(LAYERS[: at + 1]), (
                file
            )
            assert layer == "stan" or all(name[0] != "cmdstanpy" for name in names), file


def test_only_the_models_ask_which_model_it_is():
    asks = re.compile(r"model(\.name)? (==|!=|in) |isinstance\([\w.]*model,")
    for layer in ("decisions", "studies", "present"):
        for file in (PACKAGE / layer).rglob("*.py"):
            assert not asks.search(file.read_text(encoding="utf-8")), file


def test_importing_leaves_the_slow_libraries_alone():
    code = "import sys, bayesirr.present.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    slow = {"matplotlib", "xarray", "arviz_stats", "cmdstanpy", "scipy.stats", "jinja2", "rattler"}
    assert not slow & set(loaded.stdout.split())
