"""Networks whose weights are in a second file, as PyTorch exports them."""

import numpy as np
import onnx
import pytest
from graphs import embedding, write_network
from networks.test_onnx import COMMIT, features, hub, trained  # noqa: F401
from pipeline import score_values, stages
from support import needs_onnxruntime

from svkit import SvkitError, Verifier

pytestmark = needs_onnxruntime


def write_external_network(directory, location="net.onnx.data"):
    directory.mkdir(exist_ok=True)
    path = write_network(directory / "net.onnx", framework="wespeaker")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=location)
    return path


@pytest.mark.parametrize("current_directory", ["export", "."])
def test_external_weights_are_in_the_trained_arrays(current_directory, tmp_path, monkeypatch):
    path = write_external_network(tmp_path / "export")
    monkeypatch.chdir(tmp_path / current_directory)
    family = trained(path)
    (tmp_path / "export/net.onnx.data").unlink()
    (item,) = family.accumulate([features(200)])
    np.testing.assert_allclose(item["vector"], embedding(features(200)), atol=1e-5)


def test_new_external_weights_make_the_run_stale(voices, tmp_path):
    path = write_external_network(tmp_path / "private_export", "weights.bin")
    conf = "--config", "onnx", "--set", f"onnx.model={path}", "--set", "calibration.method=none"
    before = score_values(stages(tmp_path / "work", ["--corpus", voices], *conf))
    weights = path.with_name("weights.bin")
    np.fromfile(weights, np.float32)[::-1].tofile(weights)
    exp = stages(tmp_path / "work", [], *conf)
    assert score_values(exp) != pytest.approx(before, abs=1e-3)
    weights.unlink()
    assert Verifier(exp / "model.svkit").embed(min(voices.rglob("*.wav"))).shape == (16,)
    assert b"private_export" not in (exp / "model.svkit").read_bytes()


def test_missing_truncated_or_outside_weights_are_refused(tmp_path):
    path = write_external_network(tmp_path / "export")
    weights = path.with_name("net.onnx.data")
    outside = weights.rename(tmp_path / "outside")
    with pytest.raises(SvkitError, match=r"net\.onnx\.data, which is missing"):
        trained(path)
    weights.write_bytes(outside.read_bytes()[:100])
    with pytest.raises(SvkitError, match="ends before the weights"):
        trained(path)
    weights.unlink()
    weights.symlink_to(outside)
    with pytest.raises(SvkitError, match="outside its directory"):
        trained(path)


def test_external_weights_are_downloaded_at_the_graphs_commit(hub, tmp_path):  # noqa: F811
    path = write_external_network(tmp_path / "export")
    hub.files = {
        "/owner/net/resolve/main/net.onnx": path.read_bytes(),
        f"/owner/net/resolve/{COMMIT}/net.onnx.data": path.with_name("net.onnx.data").read_bytes(),
    }
    (item,) = trained("owner/net", file="net.onnx").accumulate([features(200)])
    np.testing.assert_allclose(item["vector"], embedding(features(200)), atol=1e-5)
