"""Kaldi's archives and models, against bytes built by hand and against Kaldi's own programs."""

import io
import pickle
import struct
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pipeline import tool
from scipy.special import logsumexp
from scipy.stats import norm
from support import SHARED, kaldi, needs_kaldi, needs_shared, svkit

from svkit.errors import SvkitError, UsageError
from svkit.io.archive import ArchiveReader, ArchiveWriter, open_table, read_table
from svkit.io.kaldi_models import (
    read_dubm,
    read_model,
    read_plda,
    write_dubm,
    write_model,
    write_plda,
)
from svkit.io.kaldi_objects import read_token

RNG = np.random.default_rng(0)
FEATS = {f"utt-{n}": RNG.normal(3, 5, (n, 13)).astype(np.float32) for n in (1, 8, 40, 600)}
GMM = RNG.dirichlet(np.ones(4)), RNG.normal(3, 2, (4, 13)), RNG.uniform(9, 30, (4, 13))
PLDA = RNG.normal(size=5), RNG.normal(size=(5, 5)), np.sort(RNG.uniform(1, 3, 5))[::-1]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(wspecifier, table=FEATS, **options):
    with open_table(wspecifier, **options) as out:
        for key, array in table.items():
            out.write(key, array)


def assert_table(rspecifier, expected=FEATS, atol=0.0, **options):
    found = dict(read_table(rspecifier, **options))
    assert list(found) == list(expected)
    for key, array in expected.items():
        assert found[key].shape == np.shape(array)
        np.testing.assert_allclose(found[key], array, rtol=0, atol=atol)


@pytest.mark.parametrize("form", ["ark,scp", "ark,scp,t"])
def test_any_table_reads_back_exactly(form):
    keys = st.text("abZ09_-.é[]:$", min_size=1, max_size=400)

    @given(st.dictionaries(keys, arrays.arrays("f4", arrays.array_shapes(max_dims=2)), min_size=1))
    def check(table):
        write(f"{form}:x.ark,x.scp", table)
        assert_table("ark:x.ark", table)
        assert_table("scp,s,cs:x.scp", table)

    check()


def test_the_bytes_are_kaldis_and_offsets_point_at_them(tmp_path):
    with ArchiveWriter(tmp_path / "a b.ark") as writer:
        offsets = [
            writer.write("m", np.array([[1, 2]], np.float32)),
            writer.write("v", np.array([0.5])),
            writer.write("vad", np.array([True])),
            writer.write("none", np.empty((0, 3), np.float32)),
        ]
    assert Path("a b.ark").read_bytes() == (
        (b"m \0BFM " + struct.pack("<bibi2f", 4, 1, 4, 2, 1, 2))
        + (b"v \0BDV " + struct.pack("<bid", 4, 1, 0.5))
        + (b"vad \0BFV " + struct.pack("<bif", 4, 1, 1))
        + (b"none \0BFM " + struct.pack("<bibi", 4, 0, 4, 0))
    )
    with ArchiveReader(tmp_path) as reader:
        found = [reader.read(f"a b.ark:{offset}").tolist() for offset in reversed(offsets)]
    assert found == [[], [1], [0.5], [[1, 2]]]


def test_text_as_editors_save_it():
    text = "\ufeffv\t[ 0 0.5 1 ]\r\n\r\nm  [\r\n  1\t2 \r\n\r\n 3 4e0]\r\nrow [\n5 6 ]\nnone [ ]"
    text += "\nm2 [ 1 2; 3 4 ]\nrow2 [ 5 6 ; ]"
    Path("x.ark").write_bytes(text.encode())
    expected = {"v": [0, 0.5, 1], "m": [[1, 2], [3, 4]], "row": [[5, 6]], "none": []}
    assert_table("ark:x.ark", expected | {"m2": expected["m"], "row2": expected["row"]})


def test_a_long_matrix_is_mapped_and_not_loaded():
    table = {"long": np.arange(5e6, dtype="f").reshape(-1, 20), "next": np.ones(2, "f")}
    write("ark:x.ark", table)
    assert_table("ark:x.ark", table)
    assert not next(read_table("ark:x.ark"))[1].flags.writeable


@given(st.lists(st.text("ab", min_size=1, max_size=300), max_size=5), st.integers(1, 9))
def test_tokens_do_not_depend_on_where_the_buffer_ends(words, buffer):
    file = io.BufferedReader(io.BytesIO(" \r\n".join(words).encode()), buffer)
    assert list(iter(lambda: read_token(file).decode(), "")) == words


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(" ", "  ", None), (" ", "\t", None), (" ", ",", "columns|convert"), (" ", "\n", "columns")],
)
def test_large_text_matrices_follow_the_same_rules(old, new, cause):
    rows = [" ".join(map(str, row)) for row in FEATS["utt-600"]]
    rows[0] = rows[0].replace(old, new, 1)
    Path("x.ark").write_text("a [\n" + "\n".join(rows) + " ]\n")
    with pytest.raises(SvkitError, match=cause) if cause else nullcontext():
        assert_table("ark:x.ark", {"a": FEATS["utt-600"]})


def test_ranges_include_both_ends():
    matrix = FEATS["utt-40"]
    write("ark:x.ark", {"a": matrix})
    ranges = {"3:9": matrix[3:10], "0:1,2:2": matrix[:2, 2:3], ":,1:4": matrix[:, 1:5]}
    with ArchiveReader() as reader:
        for text, expected in (ranges | {"30:41": matrix[30:]}).items():
            np.testing.assert_array_equal(reader.read(f"x.ark:2[{text}]"), expected)
        for text in ("0:99", "5:2", "0:1,0:13", "-1:3", "0:1,0:1,0:1"):
            with pytest.raises(SvkitError, match="does not fit"):
                reader.read(f"x.ark:2[{text}]")


class Toucher:
    def __reduce__(self):
        return open, ("ran", "w")


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (b"PKL" + pickle.dumps(Toucher()), "PKL"),
        (b"\0BPKL" + pickle.dumps(Toucher()), "PKL"),
        (b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "cut short"),
        (b"\0BFM " + struct.pack("<bIbi", 4, 2**31, 4, 13), "impossible size"),
        (b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 0), "impossible size"),
        (b"\0BCM " + struct.pack("<ffii", 0, 1, 2**31 - 1, 13), "cut short"),
        (b"\0BFV " + struct.pack("<bi2f", 4, 3, 1, 2), "cut short"),
        (b"\0BFV \4", "cut short"),
        (b"\0B\4\1\0\0\0\4\7\0\0\0", "float vector or matrix"),
        (b"", "cut short"),
        (b"[ 1 2\nnext [ 3 ]", "closing"),
        (b"[\n1 2\n3 ]", "number of columns"),
        (b"[ 1,5 2 ]", "1,5"),
    ],
)
def test_a_bad_record_is_refused_by_name(record, cause):
    Path("x.ark").write_bytes(b"key " + record)
    Path("x.scp").write_text("key x.ark:4\n")
    for table in ("ark:x.ark", "scp:x.scp"):
        with pytest.raises(SvkitError, match=f"x.*key.*{cause}"):
            list(read_table(table))
    with pytest.raises(SvkitError, match=cause):
        list(read_table("ark:cat x.ark |", allow_commands=True))
    assert not Path("ran").exists()


def test_commands_run_only_when_allowed():
    write("ark:x.ark")
    Path("x.scp").write_text("a touch ran; echo '[ 1 2 ]' |\n")
    for attempt in (
        lambda: list(read_table("scp:x.scp")),
        lambda: list(read_table("ark:touch ran |")),
        lambda: ArchiveReader().read("touch ran |"),
        lambda: write("ark:| touch ran"),
    ):
        with pytest.raises(SvkitError, match="shell command"):
            attempt()
    assert not Path("ran").exists()
    assert_table("scp:cat x.scp |", {"a": [1, 2]}, allow_commands=True)
    write("ark:| gzip > x.gz", allow_commands=True)
    assert_table("ark:gunzip -c x.gz |", allow_commands=True)
    with pytest.raises(SvkitError, match="status 1"):
        list(read_table("ark:cat x.ark gone.ark | cat |", allow_commands=True))
    with pytest.raises(SvkitError, match="status 3"):
        write("ark:| exit 3", allow_commands=True)


def test_the_permissive_option_skips_and_says_so(caplog):
    write("ark,scp:x.ark,x.scp")
    Path("x.ark").write_bytes(Path("x.ark").read_bytes()[:-5])
    for table in ("ark,p:x.ark", "p,scp:x.scp"):
        assert_table(table, dict(list(FEATS.items())[:-1]))
    assert caplog.text.count("utt-600") == 2


def test_an_scp_can_name_the_destinations():
    Path("to.scp").write_text("".join(f"{key} out/{key}.mat\n" for key in FEATS))
    write("scp:to.scp")
    assert_table("scp:to.scp")
    with pytest.raises(SvkitError, match="other"):
        write("scp:to.scp", {"other": np.ones(2)})


def test_a_link_is_written_through():
    Path("x.ark").symlink_to("elsewhere.ark")
    write("ark:x.ark")
    assert Path("x.ark").is_symlink()
    assert_table("ark:elsewhere.ark")


def test_a_failed_write_leaves_the_old_table():
    write("ark,scp:x.ark,x.scp")
    with pytest.raises(SvkitError, match="white space"):
        write("ark,scp:x.ark,x.scp", {"a": np.ones(2), "b c": np.ones(2)})
    assert_table("scp:x.scp")
    assert len(list(Path().iterdir())) == 2


@pytest.mark.parametrize("text", ["x.ark", "ark", "ark,q:x", "scp,ark:a,b", "ark,scp:-,b"])
def test_a_wrong_specifier(text):
    for attempt in (read_table, write):
        with pytest.raises(UsageError):
            attempt(text)


MODELS = {
    "dubm": GMM,
    "plda": PLDA,
    "ubm": (np.full(2, 0.5), np.ones((2, 3)), np.stack([np.eye(3) + 1] * 2)),
    "ie": (np.full(2, 0.5), np.ones((2, 3, 2)), np.stack([np.eye(3) + 1] * 2), np.array(9.0)),
}


@pytest.mark.parametrize("kind", ["table", *MODELS])
@pytest.mark.parametrize("binary", [True, False])
def test_damage_never_crashes(kind, binary):
    if kind == "table":
        table = {"a": np.ones(3), "b": FEATS["utt-40"][:9, :2], "c": FEATS["utt-1"]}
        write("ark:x" if binary else "ark,t:x", table, compress=True)
    else:
        write_model("x", kind, *MODELS[kind], binary=binary)
        for found, expected in zip(read_model("x")[1], MODELS[kind], strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-5)
    clean = Path("x").read_bytes()

    @given(st.integers(0, len(clean)), st.integers(0, 8), st.binary(max_size=8))
    def check(at, removed, added):
        Path("x").write_bytes(clean[:at] + added + clean[at + removed :])
        try:
            list(read_table("ark:x")) if kind == "table" else read_model("x")
        except SvkitError as error:
            assert str(error).startswith("x")

    check()


def test_impossible_models_are_refused():
    weights, means, variances = GMM
    for model, cause in [
        ((weights * 2, means, variances), "add up"),
        ((weights, means * np.nan, variances), "NaN"),
    ]:
        write_dubm(Path("x"), *model)
        with pytest.raises(SvkitError, match=cause):
            read_dubm(Path("x"))
    with pytest.raises(SvkitError, match="not a Kaldi PLDA"):
        read_plda(Path("x"))
    Path("x").write_bytes(b"\0B<FullGMM> ")
    with pytest.raises(SvkitError, match="copy-model --diagonal"):
        read_dubm(Path("x"))


def test_the_tools():
    write("ark:x.ark")
    text = svkit("copy-feats", "ark:x.ark", "ark,t:").stdout
    shapes = svkit("feat-to-shape", "ark:", input=text).stdout
    assert shapes == "".join(f"{key} {len(array)} 13\n" for key, array in FEATS.items())
    assert "no readable" in svkit("copy-feats", "ark:-", "ark:x.ark", input="", status=1).stderr
    assert_table("ark:x.ark")
    write_plda(Path("plda"), *PLDA)
    svkit("copy-model", "--text", "plda", "plda.txt")
    np.testing.assert_equal(read_plda(Path("plda.txt")), PLDA)


@needs_kaldi
def test_a_single_matrix_is_copied_as_kaldi_copies_it():
    Path("transform.mat").write_text("[ 1 2.5; 3 4 ]")
    kaldi("copy-matrix", "transform.mat", "theirs.mat")
    tool("copy-feats", "--text", "theirs.mat", "ours.txt")
    tool("copy-feats", "transform.mat", "ours.mat")
    for name in ("ours.txt", "ours.mat"):
        assert kaldi("copy-matrix", "--binary=false", name, "-").stdout == " [\n  1 2.5 \n  3 4 ]\n"


def printed(rspecifier, tool="copy-feats"):
    """Return what Kaldi prints for a table, parsed without svkit."""
    records = kaldi(tool, rspecifier, "ark,t:-").stdout.split("]")[:-1]
    pairs = (record.split("[") for record in records)
    ndim = 2 if tool == "copy-feats" else 1
    return {key.strip(): np.loadtxt(io.StringIO(body), ndmin=ndim) for key, body in pairs}


@needs_kaldi
@needs_shared
@pytest.mark.parametrize("name", ["feats", "feats_ascii", "feats_compressed"])
def test_other_peoples_archives(name):
    table = f"ark:{SHARED}/formats/kaldi/{name}.ark"
    assert_table(table, printed(table), atol=1e-4)


@needs_kaldi
@pytest.mark.parametrize("method", [None, 1, 2, 3, 5])
def test_we_read_what_kaldi_writes(method):
    write("ark:x.ark")
    options = ["--compress=true", f"--compression-method={method}"] if method else []
    kaldi("copy-feats", *options, "ark:x.ark", "ark,scp:k.ark,k.scp")
    assert_table("scp:k.scp", printed("ark:k.ark"), atol=1e-4)


@needs_kaldi
@pytest.mark.parametrize("form", ["ark,scp", "ark,scp,t"])
def test_kaldi_reads_what_we_write(form):
    write(f"{form}:x.ark,x.scp")
    assert_table("ark:x.ark", printed("scp:x.scp"), atol=1e-5)
    write(f"{form}:x.ark,x.scp", {"float": FEATS["utt-1"][0], "double": PLDA[0]})
    assert_table("ark:x.ark", printed("scp:x.scp", "copy-vector"), atol=1e-5)


@needs_kaldi
def test_our_compression_is_as_good_as_kaldis():
    table = FEATS | {"constant": np.full((20, 3), 7, np.float32), "eye": np.eye(12, dtype="f4")}
    write("ark:x.ark", table)
    write("ark:ours.ark", table, compress=True)
    kaldi("copy-feats", "--compress=true", "ark:x.ark", "ark:theirs.ark")
    assert Path("ours.ark").stat().st_size == Path("theirs.ark").stat().st_size
    ours, theirs = printed("ark:ours.ark"), printed("ark:theirs.ark")
    for key, array in table.items():
        assert np.abs(ours[key] - array).mean() <= 1.05 * np.abs(theirs[key] - array).mean() + 1e-5


@needs_kaldi
@pytest.mark.parametrize("binary", [True, False])
def test_models_in_both_directions(binary):
    weights, means, variances = GMM
    write_dubm(Path("ours.dubm"), *GMM, binary=binary)
    write("ark:x.ark")
    kaldi("gmm-global-get-frame-likes", "ours.dubm", "ark:x.ark", "ark:likes.ark")
    densities = {k: norm.logpdf(x[:, None], means, variances**0.5) for k, x in FEATS.items()}
    likes = {k: logsumexp(d.sum(axis=2), b=weights, axis=1) for k, d in densities.items()}
    assert_table("ark:likes.ark", likes, atol=1e-3)

    form = f"--binary={str(binary).lower()}"
    kaldi("gmm-global-copy", form, "ours.dubm", "theirs.dubm")
    write_plda(Path("ours.plda"), *PLDA, binary=binary)
    kaldi("ivector-copy-plda", form, "ours.plda", "theirs.plda")
    found = read_dubm(Path("theirs.dubm")) + read_plda(Path("theirs.plda"))
    for array, expected in zip(found, GMM + PLDA, strict=True):
        np.testing.assert_allclose(array, expected, rtol=1e-5)
