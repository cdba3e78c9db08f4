"""The onnx family, on small graphs: where they come from, and how they are run."""

import hashlib
import io
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile
from egs.test_open_corpora import offer, server  # noqa: F401
from egs.trees import recipe
from graphs import embedding, write_network
from pipeline import tool
from support import needs_onnxruntime, slow

from svkit import Verifier
from svkit.config.schema import build
from svkit.corpora import librispeech
from svkit.errors import SvkitError
from svkit.families.onnx import Onnx, OnnxOptions
from svkit.io.bundle import dump_bundle, read_bundle
from svkit.system.lookup import load_conf
from svkit.training.dataset import MemorySet

pytestmark = needs_onnxruntime

COMMIT = "0123456789" * 4


def trained(model, **settings):
    options = build(OnnxOptions, {"onnx": {"model": str(model), **settings}})
    return Onnx(options, Onnx.train(options, MemorySet([], []), 0))


def features(length, dim=80):
    return np.random.default_rng(length).normal(size=(length, dim)).astype("f")


@pytest.mark.parametrize("framework", ["wespeaker", "nemo"])
def test_the_arrays_hold_the_whole_network(framework, tmp_path):
    family = trained(write_network(tmp_path / "net.onnx", framework=framework))
    (tmp_path / "net.onnx").unlink()
    file = io.BytesIO()
    dump_bundle(file, family.arrays)
    (item,) = Onnx(family.options, read_bundle(file)).accumulate([features(200)])
    np.testing.assert_allclose(item["vector"], embedding(features(200)), atol=1e-5)


def test_a_network_of_one_fixed_length_takes_short_and_long_recordings(tmp_path):
    write_network(tmp_path / "net.onnx", frames=90)
    family = trained(tmp_path, file="net.onnx", min_frames=90, max_frames=90)
    short, long = family.accumulate([features(1), features(270)])
    np.testing.assert_allclose(short["vector"], embedding(features(1)), atol=1e-5)
    np.testing.assert_allclose(long["vector"], embedding(features(270)), atol=1e-5)
    with pytest.raises(SvkitError, match="failed on 70 frames"):
        trained(tmp_path / "net.onnx").accumulate([features(70)])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on the loopback address for the real client. `files` maps its URL paths to bytes."""
    graph = write_network(tmp_path / "served", framework="3d-speaker").read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = site.files.get(self.path, b"")
            self.send_response(200 if content else 403)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *words):
            site.requests += 1

    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.requests, address = 0, f"http://127.0.0.1:{site.server_port}"
        site.files = {"/owner/net/resolve/main/a.onnx": graph}
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "10")
        for name, value in {
            "HF_HUB_ETAG_TIMEOUT": 10,
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def test_a_download_happens_once_and_its_revision_is_recorded(hub):
    load_conf("onnx")
    assert not hub.requests
    conf = load_conf("onnx", ["onnx.model=owner/net", "onnx.file=a.onnx"])
    assert conf.front_end().features.window == "povey"
    asked = hub.requests
    for revision in (None, COMMIT):
        origin = trained("owner/net", file="a.onnx", revision=revision).arrays["network.txt"]
        assert f"repository owner/net\nrevision {COMMIT}" in origin.tobytes().decode()
    assert hub.requests == asked


@slow
def test_one_command_gives_a_calibrated_model_without_a_corpus(
    hub,
    server,  # noqa: F811
    voices,
    tmp_path,
    monkeypatch,
):
    speakers = sorted(path for path in voices.iterdir() if path.is_dir())
    for part, numbers in (("train-clean-5", range(10)), ("dev-clean-2", range(10, 14))):
        files = {"LibriSpeech/SPEAKERS.TXT": b";ID |SEX| SUBSET |MINUTES| NAME"}
        for n in numbers:
            for take, path in enumerate(sorted(speakers[n].rglob("*.wav"))):
                flac, chapter = io.BytesIO(), take // 2
                soundfile.write(flac, *soundfile.read(path), format="FLAC")
                name = f"LibriSpeech/{part}/{n}/{chapter}/{n}-{chapter}-{take:04}.flac"
                files[name] = flac.getvalue()
        monkeypatch.setitem(librispeech.ARCHIVES, part, offer(server, f"31/{part}.tar.gz", files))
    network = load_conf("fused").subsystems[-1].options.onnx
    (graph,) = hub.files.values()
    hub.files = {f"/{network.model}/resolve/main/{network.file}": graph}
    given = "--corpus", tmp_path / "corpus", "--download", "mini", "--mirror", server.url
    tool("prepare-librispeech", *given, tmp_path / "data")  # Here, where the checksums are ours.

    recipe("librispeech", tmp_path / "work", *given, "--config", "fused", "--stop-stage", 6)
    assert Verifier(tmp_path / "work/exp/model.svkit").calibrated
    assert COMMIT in (tmp_path / "work/exp/background/network/network.txt").read_text()


def test_a_failed_download_names_the_way_round(hub):
    with pytest.raises(SvkitError, match=r"403.*--set onnx\.model=FILE"):
        trained("owner/other")
    with pytest.raises(SvkitError, match=r"there is no file models/net\.onnx"):
        trained("models/net.onnx")


def test_what_does_not_fit_is_named(tmp_path):
    path = write_network(tmp_path / "net.onnx")
    with pytest.raises(SvkitError, match="takes 80 values a frame, but the front end gives 40"):
        trained(path).accumulate([features(60, 40)])
    with pytest.raises(SvkitError, match="has hidden, embs"):
        trained(path, output="vector")
    with pytest.raises(SvkitError, match=r"shaped \[1, 60, 16\]"):
        trained(path, output="hidden").accumulate([features(60)])
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(SvkitError, match="cannot be loaded"):
        trained(path)


@pytest.mark.parametrize(("device", "first"), [("", "CUDA"), ("GPU", "CUDA"), ("cpu", "CPU")])
def test_a_gpu_is_asked_for_if_onnxruntime_offers_one(device, first, tmp_path, monkeypatch):
    path = write_network(tmp_path / "net.onnx")
    family = trained(path)  # Imports onnxruntime with its telemetry off.
    runtime, asked = sys.modules["onnxruntime"], []

    class Session(runtime.InferenceSession):
        def __init__(self, graph, settings, providers):
            asked[:] = [each if isinstance(each, str) else each[0] for each in providers]
            assert settings.intra_op_num_threads == 2
            super().__init__(graph, settings, ["CPUExecutionProvider"])

        def get_providers(self):
            return asked

    offered = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(runtime, "InferenceSession", Session)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: offered)
    monkeypatch.setenv("SVKIT_DEVICE", device)
    monkeypatch.setenv("SVKIT_THREADS", "2")
    family.accumulate([features(60)])
    assert asked[0] == f"{first}ExecutionProvider"


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SVKIT_DEVICE", "gpu", "install onnxruntime-gpu"),
        ("SVKIT_DEVICE", "tpu", "choose auto, cpu or gpu"),
        ("SVKIT_THREADS", "0", "give 1 to"),
    ],
)
def test_a_device_that_is_not_there_is_refused(name, value, message, tmp_path, monkeypatch):
    path = write_network(tmp_path / "net.onnx")
    family = trained(path)
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setenv(name, value)
    with pytest.raises(SvkitError, match=message):
        family.accumulate([features(60)])
