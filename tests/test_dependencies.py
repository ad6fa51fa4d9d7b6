import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DISTRIBUTIONS = {
    "yaml": "pyyaml",
    "fontTools": "fonttools",
    "sklearn": "scikit_learn",
    "mlflow": "mlflow_skinny",
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_library_that_the_product_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra
    ]
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in project["dependencies"] + extras}
    imported = {name for path in (ROOT / "harness").rglob("*.py") for name in imported_by(path)}
    libraries = {DISTRIBUTIONS.get(name, name) for name in imported - sys.stdlib_module_names}
    assert libraries - {"prefladder"} <= declared


def test_every_library_that_users_must_install_is_used_by_the_product():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    imported = {name for path in (ROOT / "harness").rglob("*.py") for name in imported_by(path)}
    unused = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in required}
    # transformers needs accelerate to place weights on devices.
    assert unused - {DISTRIBUTIONS.get(name, name) for name in imported} <= {"accelerate"}
