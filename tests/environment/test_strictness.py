"""The test suite's own guards: deprecation warnings and skipped tests fail the run."""

import sys
import warnings

import pytest
from support import ROOT, call

SKIPPED_TEST = "import pytest\ndef test_a(): pytest.skip('no device')\ndef test_b(): pass"
SKIPPED_MODULE = "import pytest\npytest.importorskip('absent_package')"


def test_deprecation_warnings_of_svkit_are_errors_in_tests_and_subprocesses():
    with pytest.raises(DeprecationWarning):
        warnings.warn_explicit("old", DeprecationWarning, "a.py", 1, module="svkit.io.archive")
    script = """if True:
        import warnings
        for module in ("library", "svkit.io.archive"):
            try:
                warnings.warn_explicit("old", DeprecationWarning, "a.py", 1, module=module)
            except DeprecationWarning:
                print(module)
    """
    assert call(sys.executable, "-c", script).stdout == "svkit.io.archive\n"


@pytest.mark.parametrize(("source", "status"), [(SKIPPED_TEST, 1), (SKIPPED_MODULE, 2)])
def test_fail_on_skip_fails_an_unlisted_skip(source, status, tmp_path):
    (tmp_path / "test_sample.py").write_text(source)
    command = sys.executable, "-m", "pytest", "-p", "skip_policy", "--fail-on-skip"
    env = {"PYTHONPATH": str(ROOT / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert "not in ALLOWED_SKIPS" in call(*command, cwd=tmp_path, env=env, status=status).stdout
