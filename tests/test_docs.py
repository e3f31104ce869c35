"""The manual's commands work as printed, and its links lead somewhere."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest

from sonoswitch import api
from sonoswitch.scripts.commands import dispatch, monai_entry, promote
from sonoswitch.scripts.config import parser, recipes, request
from sonoswitch.scripts.config.arguments import parse_arguments
from sonoswitch.scripts.config.options import WORKFLOWS
from sonoswitch.scripts.dataset.phantoms import Phantoms
from sonoswitch.scripts.training.budget import Budget
from tests.helpers import BUNDLE, SMALL_DINO
from tests.tiny_sam import write_tiny_sam

ROOT = BUNDLE.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
JOURNEY = [
    "README.md",
    *(f"docs/{name}.md" for name in ("data", "models", "inference", "training", "validating")),
]
NOT_FOLLOWED = ("studio", "listen", "pull", "send", "status")
"""These serve until they are stopped, or go with a PACS. Their own tests run them."""


def requests(page):
    """Yield each SonoSwitch command in a page's blocks, whatever starts it."""
    text = "".join(re.findall(r"```(?:bash|ini)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
    for form, rest in re.findall(
        r"(sonoswitch|monai\.bundle run) (\w.*?) ?&?$", text.replace("\\\n", ""), re.MULTILINE
    ):
        workflow, *words = shlex.split(rest, comments=True)
        if form == "sonoswitch":
            yield request.Request(WORKFLOWS[workflow], *parse_arguments(WORKFLOWS[workflow], words))
        else:
            yield monai_entry.from_command_line(workflow, words)


@pytest.fixture
def _workplace():
    Path("bundle").symlink_to(BUNDLE)
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    Path("mine.yaml").write_text(page.partition("```yaml")[2].partition("```")[0])


@pytest.mark.usefixtures("_workplace")
def test_every_command_has_known_options_and_values():
    found = [item for page in PAGES for item in requests(page)]
    assert {item.workflow.name for item in found} == set(WORKFLOWS)
    for item in found:
        if item.workflow.name != "training" or item.sets("init_model"):
            item.config()
        else:
            recipes.training_config(item)


@pytest.mark.usefixtures("_workplace")
def test_the_manual_can_be_followed_from_page_to_page(monkeypatch):
    def read_small(path):
        content = parser.read_config(path)
        small = {"image_size": [32, 32], "initial_weights": None, "settle_seconds": 0, "amp": False}
        if "depth" in content.get("network_def", ()):
            content["network_def"] |= SMALL_DINO
        return content | {id: value for id, value in small.items() if id in content}

    for module in (request, recipes):
        monkeypatch.setattr(module, "read_config", read_small)
    monkeypatch.setattr(promote, "_objection", lambda *_: "")  # Two steps make no useful model.
    monkeypatch.setattr(Budget, "count_steps", lambda *_: 2)
    Phantoms(count=13, outlined=10, seed=1).write(Path("scans"))
    for name in ("new_scans", "incoming", "other_site"):
        Phantoms(count=2, outlined=2, seed=2).write(Path(name))
    shutil.copytree("other_site", "their_masks", ignore=shutil.ignore_patterns("*[0-9].png"))
    steps = (item for page in JOURNEY for item in requests(ROOT / page))
    outputs = [dispatch.run(item) for item in steps if item.workflow.name not in NOT_FOLLOWED]
    names = {path.name for output in filter(None, outputs) for path in output.iterdir()}
    assert {
        "cases.csv",
        "model",
        "results.csv",
        "suggestions.csv",
        "model.onnx",
        "folds",
        "table.csv",
    } <= names
    assert "NormalizeIntensityd" in Path("runs/scans-switch-unet/model/configs/inference.yaml").read_text()


def test_the_examples_of_the_api_run(trained, new_scans, scans, monkeypatch):
    for name, folder in (("scans", scans), ("new_scans", new_scans), ("runs/scans-switch", trained)):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copytree(folder, name)
    shutil.copy("new_scans/synthetic_000.png", "new_scans/a.png")
    write_tiny_sam(Path("weights"))
    monkeypatch.setattr(api, "load_outliner", partial(api.load_outliner, weights_dir="weights"))
    monkeypatch.setattr("monai.bundle.workflows.fileConfig", Mock())  # It would hold for all later tests.
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert names["result"].outcome == "found"
    assert names["mask"].shape == names["result"].masks.shape[1:]
    assert (names["checked"] / "cases.csv").exists()


def test_the_reference_names_every_option():
    named = set(re.findall(r"`--(\w+)", (ROOT / "docs/reference.md").read_text(encoding="utf-8")))
    assert {name for workflow in WORKFLOWS.values() for name in workflow.options} - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        content = (page.parent / (target or page.name)).read_bytes()
        headings = re.findall(r"^#+ (.*)", content.decode(errors="ignore"), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
        ]
