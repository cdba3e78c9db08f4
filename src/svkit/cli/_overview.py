"""The list of tools that `svkit --help` prints, made without importing any of them."""

import ast
import re
from pathlib import Path

from svkit.cli import tool_names

# Each group's title, and the names that belong to it unless their module sets GROUP. A tool goes
# to the last group that matches. The group "internal" is not shown.
_GROUPS = {
    "use": ("Use a model", "enrol|verify|identify|compare|search|adapt|speakers|remove-speaker"),
    "recipes": ("Recipes", "init|step|sweep|clean"),
    "data": ("Corpora and data directories", "check|prepare-.*|.*-data-dirs?|make-trials"),
    "tables": ("Features and tables", ".*(feat|vad|vector|transform).*"),
    "models": ("Models", "(gmm|map|ivector|lda|plda|cosine)-.*|.*-model"),
    "scores": ("Scores and reports", "evaluate|sre-.*|.*-scores"),
    "other": ("Other tools", ""),
    "internal": ("", "job|launch|start-run|advance-run"),
}


def tool_groups() -> dict[str, dict[str, str]]:
    """Return, under each group's title, its tools with their one-line summaries."""
    groups: dict[str, dict[str, str]] = {title: {} for title, _ in _GROUPS.values()}
    for name in tool_names():
        source = Path(__file__).with_name(f"{name.replace('-', '_')}.py").read_text("utf-8")
        by_name = [key for key, (_, names) in _GROUPS.items() if re.fullmatch(names, name)]
        key = ["other", *by_name, *re.findall(r'^GROUP = "(\w+)"', source, re.MULTILINE)][-1]
        summary = (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        groups[_GROUPS[key][0]][name] = summary
    return {title: tools for title, tools in groups.items() if title and tools}


def overview() -> str:
    """Return the text of `svkit --help`."""
    lines = ["usage: svkit TOOL [--help] ..."]
    for title, tools in tool_groups().items():
        lines += ["", title, *(f"  {name:<20}{summary}" for name, summary in tools.items())]
    return "\n".join(lines)
