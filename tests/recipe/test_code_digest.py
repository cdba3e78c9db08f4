"""Which cached results an edit to the source, or a library upgrade, makes stale."""

import re
import shutil
import tomllib

import pytest
from pipeline import rebuilt, stages, stored
from support import ROOT

from svkit.run import code_digest

KINDS = ("features", "vad", "background", "score", "calibrate", "report")
FROM_TRAINING = set(KINDS[2:])


def clear_caches():
    code_digest._compute_layer_digest.cache_clear()


@pytest.fixture(autouse=True)
def restore_caches():
    yield
    clear_caches()


def compute_digests():
    clear_caches()
    return {kind: code_digest.compute_code_digest(kind) for kind in KINDS}


def upgrade(monkeypatch, library):
    get_version = code_digest._get_version
    monkeypatch.setattr(
        code_digest, "_get_version", lambda name: "99" if name == library else get_version(name)
    )
    clear_caches()


def test_an_edit_makes_only_dependent_results_stale(tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "src/svkit", tmp_path / "svkit", ignore=ignore)
    monkeypatch.setattr(code_digest, "_PACKAGE", package)
    for path, expected in {
        "data/datadir.py": set(KINDS),
        "jobs/exchange.py": set(KINDS),
        "frontend/voice_weights.npy": set(KINDS),
        "network/runtime.py": FROM_TRAINING,
        "metrics/summary.py": {"calibrate", "report"},
        "report/templates/page.html": {"report"},
        "steps/report.py": {"report"},
        "cli/info.py": set(),
    }.items():
        before = compute_digests()
        with (package / path).open("a") as file:
            file.write("\n")
        assert {kind for kind, _ in before.items() - compute_digests().items()} == expected, path


@pytest.mark.parametrize(
    ("library", "expected"),
    [("soxr", set(KINDS)), ("onnxruntime", FROM_TRAINING), ("matplotlib", {"report"})],
)
def test_a_library_upgrade_makes_dependent_results_stale(library, expected, monkeypatch):
    before = compute_digests()
    upgrade(monkeypatch, library)
    assert {kind for kind, _ in before.items() - compute_digests().items()} == expected


def test_every_dependency_that_computes_results_is_in_a_layer():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = *project["dependencies"], *extras["onnx"], *extras["shorten"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements}
    listed = {library for _, libraries in code_digest.LAYERS.values() for library in libraries}
    infrastructure = {
        "filelock",
        "huggingface_hub",
        "loky",
        "psutil",
        "pyyaml",
        "threadpoolctl",
        "tqdm",
    }
    assert names - listed == infrastructure


def test_a_run_recomputes_after_a_library_upgrade(voices, tmp_path, monkeypatch, capfd):
    conf = "--config", "techila", "--stop-stage", 2
    before = stored(exp := stages(tmp_path, ["--corpus", voices], *conf))
    upgrade(monkeypatch, "scipy")
    stages(tmp_path, [], *conf, "--stage", 2, status=1)
    assert "code or libraries changed" in capfd.readouterr().err
    stages(tmp_path, [], *conf)
    assert rebuilt(exp, before) == {"features", "vad"}
