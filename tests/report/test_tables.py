import csv
import io
import shutil

import pytest
from support import call

from svkit.report.figure import plot_lines
from svkit.report.tables import csv_table, latex_table, markdown_table


def test_markdown_is_aligned_and_inert():
    assert markdown_table(["ubm.num_gauss", "EER"], [["<b>|\n_a", 1 / 3], ["x", None]]) == (
        "| ubm.num_gauss |    EER |\n"
        "| ------------- | -----: |\n"
        "| \\<b\\>\\| \\_a   | 0.3333 |\n"
        "| x             |      - |\n"
    )


def test_csv_keeps_numbers_and_disarms_formulas():
    row = ["=1+1", " @a", "-2+3", "\tx", "-8", -0.1234567891, 'a,"b"\nc', None]
    assert list(csv.reader(io.StringIO(csv_table(list("abcdefgh"), [row]), newline="")))[1] == [
        *("'=1+1", "' @a", "'-2+3", "'\tx", "-8", "-0.1234567891", 'a,"b"\nc', ""),
    ]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no TeX")
def test_latex_prints_names_as_they_are(tmp_path):
    names = ["[a]", "*b&c%", r"\input{d}", "#e$f", "<g>|", "h--i", "MFCC+Δ"]
    table = latex_table(["name", "EER (%)\nlow"], [[name, "-1.5"] for name in names])
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n{table}\\end{{document}}", encoding="utf-8")
    call("pdflatex", "-halt-on-error", "-no-shell-escape", "a.tex", cwd=tmp_path)
    words = call("pdftotext", "-layout", tmp_path / "a.pdf", "-").stdout.replace("∆", "Δ").split()
    assert set(words) >= {*names, "\u22121.5"}


def test_latex_is_escaped():
    assert latex_table(["a_b", "EER\n(%)"], [["[x]^~&", "-1 (-2, +3)"], ["y", None]]).split(
        "\n"
    ) == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r" & EER \\",
        r"a\_b & (\%) \\",
        r"\midrule",
        r"{}[x]\textasciicircum{}\textasciitilde{}\& & $-$1 ($-$2, +3) \\",
        r"y & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
        "",
    ]


def test_a_line_plot_takes_any_names_and_gaps(tmp_path):
    series = {"_a": [1.0, None], "$\\bad_$": [None, None]}
    plot_lines(tmp_path / "eer.v2", ["clean", "$\\x$"], series, "$\\y$", "EER (%)")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["eer.v2.pdf", "eer.v2.png"]
