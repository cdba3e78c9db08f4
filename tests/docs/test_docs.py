"""The manual: its commands run, its links lead somewhere, and its references are current."""

import json
import re
import runpy
import sys

import pytest
from pipeline import tool
from support import ROOT, call

from svkit.sweep.file import read_sweep
from svkit.system.lookup import load_conf

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/README.md")]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def follow(page, tmp_path):
    """Run a page's commands in a tree outside the checkout."""
    tool("init", tmp_path / "tree")
    return call("bash", "-euo", "pipefail", "-c", blocks(page, "bash"), cwd=tmp_path / "tree")


def test_the_tutorial_and_the_python_example(tmp_path):
    printed = follow("tutorial.md", tmp_path).stdout
    assert all(text in printed for text in ("EER ", "Accept: it is Alice.", "It is Bob."))
    answers = call(sys.executable, "-c", blocks("python.md", "python"), cwd=tmp_path / "tree")
    assert answers.stdout.endswith(" Alice\n")


def test_a_new_recipe_and_the_steps_alone(tmp_path):
    printed = follow("new-recipe.md", tmp_path).stdout
    found = json.loads((tmp_path / "tree/egs/mine/exp/report/results.json").read_text())
    assert (found["num_target"], found["num_nontarget"]) == (20 * 4, 20 * 19 * 4)
    assert "map.relevance" in printed
    assert "equal error rate" in (tmp_path / "tree/own-vad/exp/raw_results.txt").read_text()
    assert (tmp_path / "tree/by-hand/exp/raw/main.txt").stat().st_size


def test_the_yaml_examples_are_valid(tmp_path):
    for page in ("conf", "sweeps"):
        (tmp_path / f"{page}.yaml").write_text(blocks(f"{page}.md", "yaml"))
    assert len(load_conf(str(tmp_path / "conf.yaml")).subsystems) == 2
    assert len(read_sweep(tmp_path / "sweeps.yaml").settings) == 3


def test_the_references_are_current():
    for name, page in runpy.run_path(str(ROOT / "docs/make_reference.py"))["PAGES"].items():
        # Each version of Python words a usage line in its own way.
        found, expected = (
            re.sub(r"(?m)^`(svkit|steps).*", "", text)
            for text in ((ROOT / "docs" / name).read_text(), page())
        )
        assert found == expected, "run docs/make_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
