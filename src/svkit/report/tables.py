"""Rows of cells as text, Markdown, LaTeX or CSV, in each of which a name stays plain text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

Cell = str | int | float | None

_NUMBER = re.compile(r"[+-]?[0-9][0-9,]*(\.[0-9]*)?(e[+-]?[0-9]+)?%?")
_FIGURE = re.compile(rf"-?|baseline|(< ?)?{_NUMBER.pattern}( \(.*\)| (to|of) .*)?")
# An underscore inside a word is plain text in Markdown, and conf keys are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\udc80-\udcff]")
_LATEX = {mark: f"\\{mark}" for mark in "{}$&#_%"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
}
_GREEK = re.compile("[ΓΔΘΛΞΠΣΥΦΨΩα-ξπρσ-ω]")


def markdown_text(cell: Cell) -> str:
    """Return one line that Markdown shows as it is."""
    return _MARKUP.sub(r"\\\g<0>", _text(cell))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return a table that also reads well as text. Floats keep 4 digits; None shows as a dash."""
    cells = [[markdown_text(cell) for cell in row] for row in [header, *rows]]
    padded, is_figure = _aligned(cells, least=3)
    rule = [
        "-" * (len(cell) - 1) + (":" if right else "-")
        for cell, right in zip(padded[0], is_figure, strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in [padded[0], rule, *padded[1:]])


def text_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return aligned columns for a terminal."""
    padded, _ = _aligned([[_text(cell) for cell in row] for row in [header, *rows]], least=0)
    return "".join("  ".join(row).rstrip() + "\n" for row in padded)


def latex_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return a `tabular` for the booktabs package. A line break in a title stays one."""
    cells = [[_text(cell) for cell in row] for row in rows]
    columns = ["r" if right else "l" for right in figure_columns(cells)]
    stacks = [title.split("\n") for title in header]
    height = max(map(len, stacks))
    titles = zip(*([""] * (height - len(stack)) + stack for stack in stacks), strict=True)

    def line(row: Sequence[str]) -> str:
        text = " & ".join(map(_latex_text, row))
        # After `\\` or a rule, LaTeX takes these for the start of an argument.
        return f"{'{}' * text.lstrip().startswith(('[', '*', '('))}{text} \\\\\n"

    return (
        f"\\begin{{tabular}}{{{''.join(columns)}}}\n\\toprule\n{''.join(map(line, titles))}"
        f"\\midrule\n{''.join(map(line, cells))}\\bottomrule\n\\end{{tabular}}\n"
    )


def _latex_text(text: str) -> str:
    if text == "-":
        return "--"
    plain = unicodedata.normalize("NFC", _text(text))
    escaped = "".join(_LATEX.get(letter, letter) for letter in plain)
    escaped = re.sub(r"(?<![^ (=])-(?=\d)", "$-$", re.sub("-(?=-)", "-{}", escaped))
    return _GREEK.sub(_greek, escaped)


def _greek(letter: re.Match[str]) -> str:
    """Spell a Greek letter, as in `MFCC+Δ`, which pdfLaTeX refuses in text."""
    name = unicodedata.name(letter[0]).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter[0].isupper() else name.lower()}$"


def csv_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return CSV with floats in full. Text that could start a formula gets an apostrophe first."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in [header, *rows])
    return text.getvalue()


def figure_columns(rows: Sequence[Sequence[Cell]]) -> list[bool]:
    """Return which columns hold only figures, and so are aligned to the right."""
    columns = zip(*rows, strict=True)
    return [all(_FIGURE.fullmatch(_text(cell)) for cell in column) for column in columns]


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    is_formula = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


def _text(cell: Cell) -> str:
    if cell is None:
        return "-"
    return f"{cell:.4g}" if isinstance(cell, float) else _CONTROL.sub(" ", str(cell))


def _aligned(cells: list[list[str]], least: int) -> tuple[list[list[str]], list[bool]]:
    """Return the rows padded to their columns' widths, and which columns hold only figures."""
    is_figure = figure_columns(cells[1:] or cells)
    widths = [max(least, *map(len, column)) for column in zip(*cells, strict=True)]
    padded = [
        [
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, is_figure, strict=True)
        ]
        for row in cells
    ]
    return padded, is_figure
