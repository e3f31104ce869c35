"""Imports between the parts of the package run one way."""

import ast
import re

from tests.helpers import BUNDLE

SCRIPTS = BUNDLE / "scripts"
LAYERS = [
    *("errors", "files", "randomness", "formats", "output_folder", "ranks", "hardware", "tensor_files"),
    *("ops", "networks", "dataset", "transforms", "model", "prediction", "evaluation", "results", "reports"),
    *("pacs", "registry", "training", "config", "runs", "studio", "commands"),
]
WITHOUT_TORCH = LAYERS[: LAYERS.index("ranks")]


def imports():
    """Yield each file's part, with every part and every library that it imports."""
    for path in SCRIPTS.rglob("*.py"):
        parts = path.relative_to(SCRIPTS).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "level", 0) in (0, len(parts)):
                for name in [node.module] if getattr(node, "module", None) else [n.name for n in node.names]:
                    yield parts[0], name.partition(".")[0]


def test_a_part_imports_only_those_before_it():
    assert {path.stem for path in SCRIPTS.glob("[!_]*")} == set(LAYERS)
    between = {(part, used) for part, used in imports() if used in LAYERS}
    assert ("commands", "dataset") in between
    assert {(part, used) for part, used in between if LAYERS.index(used) > LAYERS.index(part)} == set()


def test_formats_need_no_torch_and_nothing_imports_the_package_by_name():
    assert {part for part, used in imports() if used in ("torch", "monai")}.isdisjoint(WITHOUT_TORCH)
    assert {used for _, used in imports()}.isdisjoint(["scripts", "sonoswitch"])


def test_only_promote_imports_mlflow_at_once():
    eager = re.compile("^(from|import) mlflow", re.MULTILINE)
    assert [path.stem for path in SCRIPTS.rglob("*.py") if eager.search(path.read_text())] == ["promote"]
