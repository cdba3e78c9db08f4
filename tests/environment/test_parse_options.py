"""utils/parse_options.sh, as a user's script meets it."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import ROOT, call

SCRIPT = """\
#!/usr/bin/env bash
# Do a thing.
set -euo pipefail
nj=4  # Parallel jobs.
cmd=run.py
skip_bad=false
config=
. "$PARSE_OPTIONS"
printf '%s|' "$nj" "$cmd" "$skip_bad" "$config" "$@"
"""


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    directory = tmp_path_factory.mktemp("script")
    (directory / "step.sh").write_text(SCRIPT)
    (directory / "my.conf").write_text("nj=9\ncmd=slurm.py\n")
    (directory / "my.yaml").write_text("seed: 1\n")
    env = {"PARSE_OPTIONS": str(ROOT / "utils/parse_options.sh")}
    return lambda *words, status=0: call(
        "bash", "step.sh", *words, cwd=directory, env=env, status=status
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", "4|run.py|false||"),
        ("--nj 2 --skip-bad=true a --cmd", "2|run.py|true||a|--cmd|"),
        ("-- --nj", "4|run.py|false||--nj|"),
        ("--nj 2 --config my.conf", "2|slurm.py|false|my.conf|"),
        ("--config my.yaml", "4|run.py|false|my.yaml|"),
        ("--config ivector", "4|run.py|false|ivector|"),
    ],
)
def test_options_set_their_variables(script, line, expected):
    assert script(*line.split()).stdout == expected


@settings(max_examples=20)
@given(st.text("$(`'\"\\ ;*%-=\né", min_size=1))
@example("$(exit 1)")
def test_a_value_is_only_ever_text(script, value):
    assert script("--cmd", value).stdout == f"4|{value}|false||"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--jobs 2", "no option --jobs"),
        ("--PATH x", "no option --PATH"),
        ("--nj[0] 2", "no option --nj[0]"),
        ("--nj", "--nj needs a value"),
        ("--skip-bad yes", "true or false"),
        ("--cmd=", "--cmd is empty"),
    ],
)
def test_a_wrong_call_is_explained(script, line, message):
    assert message in script(*line.split(), status=2).stderr


def test_help_comes_from_the_comments(script):
    shown = " ".join(script("--help").stdout.split())
    assert shown.startswith("Do a thing. options: --nj Parallel jobs. (default: 4) --cmd")
