"""The pytest option `--fail-on-skip`, with which CI notices tests that have stopped running."""

import pytest

ALLOWED_SKIPS = {
    # TeX is too large to install for one test.
    "tests/report/test_tables.py::test_latex_prints_names_as_they_are",
}


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip",
        action="store_true",
        help="fail each skipped test or module that ALLOWED_SKIPS does not name",
    )


def fail_if_skipped(report, config):
    if report.skipped and config.getoption("fail_on_skip") and report.nodeid not in ALLOWED_SKIPS:
        report.outcome = "failed"
        report.longrepr = f"{report.nodeid} is not in ALLOWED_SKIPS, but skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)
