"""The ablation in docs/sweeps.md, run as it is written."""

import csv
import json
import re

import pytest
from pipeline import tool
from support import ROOT, call

from svkit.sweep.file import read_sweep


def test_the_manuals_ablation_gives_what_evaluate_gives(voices, tmp_path, capsys):
    [commands] = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)
    tool("init", tmp_path / "tree")
    call(
        "bash",
        "-euc",
        commands,
        cwd=tmp_path / "tree",
        env={"corpus": str(voices), "SVKIT_NJ": "1"},
    )
    out = tmp_path / "tree/exp/ablation"
    *others, baseline = json.loads((out / "results.json").read_text())["points"]
    assert (baseline["series"], baseline["setting"]) == ("postprocess.deltas=1", "16")
    assert baseline["against_baseline"] is None and len(others) == 3

    capsys.readouterr()
    scores = [out / point["scores"] for point in (baseline, *others)]
    lists = "--utt2spk", tmp_path / "tree/data/test/utt2spk", scores[0].with_name("trials")
    tool("evaluate", "--json", *lists, *scores)
    pairs = json.loads(capsys.readouterr().out)["comparisons"]
    rows = csv.DictReader((out / "results.csv").read_text().splitlines())
    lines = (out / "table.tex").read_text().splitlines()[5:9]
    assert "& baseline &" in lines[3]
    for point, pair, row, line in zip(others, pairs, rows, lines, strict=False):
        assert point["against_baseline"]["eer"] == pair["eer"]
        assert float(row["min_dcf_p"]) == pair["min_dcf"]["p_value"]
        assert float(row["eer_percent_difference"]) == pytest.approx(
            100 * (point["eer"] - baseline["eer"])
        )
        assert f"& {pair['eer']['p_value']:.3f} &" in line
    assert (out / "det.pdf").read_bytes().startswith(b"%PDF")


def test_further_keys_multiply_the_series(tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "vary: {seed: [1, 2, 3], ubm.num_gauss: {few: 8, many: 64}}\n"
        "series: {a: {ubm.max_gauss: 99}, b: {}}\n"
        "baseline: {series: b, seed: 3}\n"
    )
    sweep = read_sweep(tmp_path / "grid.yaml")
    assert list(sweep.series) == [f"{s}, ubm.num_gauss={n}" for s in "ab" for n in ("few", "many")]
    assert sweep.series["a, ubm.num_gauss=many"] == {"ubm": {"max_gauss": 99, "num_gauss": 64}}
    assert sweep.baseline == 2 * 3 + 2
