import pytest
from pipeline import stages

from svkit import Verifier
from svkit.corpora.demo import write_demo_corpus


@pytest.fixture(scope="session")
def model(voices, tmp_path_factory):
    """A calibrated model file."""
    work = tmp_path_factory.mktemp("model") / "work"
    return stages(work, ["--corpus", voices], "--config", "default") / "model.svkit"


@pytest.fixture
def verifier(model):
    return Verifier(model)


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """The four files of each of six voices that no model has heard."""
    corpus = tmp_path_factory.mktemp("people")
    write_demo_corpus(corpus, seed=7, speakers=6, sessions=2, takes=2)
    return {folder.name: sorted(folder.glob("*/*.wav")) for folder in sorted(corpus.glob("*/"))}
