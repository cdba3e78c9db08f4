import os
from pathlib import Path

import pytest
from hypothesis import settings

from svkit.corpora.demo import write_demo_corpus

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("site")), os.environ.get("PYTHONPATH")])
)


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """A small synthetic corpus, `<speaker>/<session>/<take>.wav`. Tests copy it to change it."""
    directory = tmp_path_factory.mktemp("voices") / "corpus"
    write_demo_corpus(directory, speakers=20, sessions=2, takes=2, seconds=1.5)
    return directory
