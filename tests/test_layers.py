"""Imports run down the list only."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "crawler"
LAYERS = [
    "__init__ __main__ settings commands",
    "spiders",
    "operate search export",
    "addon scheduler engine middlewares pipelines extensions render",
    "pages frontier",
    "store archive feeds net",
    "policy",
    "extract",
    "inputs",
    "content",
    "config console cpu tuning model reasons errors",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_down_the_layers():
    upward = [
        (str(path.relative_to(PACKAGE)), name)
        for path in PACKAGE.rglob("*.py")
        for name in imports_of(path)
        if name.startswith("crawler.")
        and LEVELS[name.split(".")[1]] < LEVELS[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
    ]
    assert not upward
