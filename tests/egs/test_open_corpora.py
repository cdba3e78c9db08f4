"""egs/voxceleb and egs/librispeech, with the latter's download."""

import hashlib
import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from egs.trees import Voices, recipe, trial_rows, write, write_lines
from pipeline import read_table, results, tool
from support import assert_kaldi_accepts

from svkit.corpora import librispeech
from svkit.corpora.download import Archive, fetch
from svkit.errors import SvkitError


def test_voxceleb_in_both_layouts(tmp_path):
    voices, corpus = Voices(tmp_path / "voices", 8, 3), tmp_path / "vox"
    genders = {f"id{10266 + n}": "fm"[n % 2] for n in range(8)}
    takes, names = ("a-b_c/00001.wav", "a-b_c/00002.wav", "-LmN_o/00001.wav"), list(genders)
    for speaker, gender in genders.items():
        for take in takes:
            part = "test" if speaker in names[4:] else "dev"
            write(corpus / part / "wav" / speaker / take, voices.take(speaker, gender))
    header = "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet"
    write_lines(
        corpus / "vox1_meta.csv", [header, *(f"{s}\tA_B\t{g}\tUK\tdev" for s, g in genders.items())]
    )
    pairs = [(a, b) for a in names[4:] for b in names[4:]]
    lines = [f"{int(a == b)} {a}/{takes[0]} {b}/{takes[2]}" for a, b in pairs]
    write_lines(corpus / "veri_test2.txt", lines)

    done = recipe("voxceleb", tmp_path / "work", "--corpus", corpus, "--config", "ivector")
    assert "8 speakers (expected 1,251)" in done.stderr
    assert [row[:2] for row in trial_rows(tmp_path / "work/exp/scores.txt")] == [
        line.split()[1:] for line in lines
    ]
    assert set(results(tmp_path / "work/exp")["by_gender"]) == {"f", "m"}
    assert list(read_table(tmp_path / "work/data/train/spk2utt")) == names[:4]

    for part in ("dev", "test"):
        shutil.copytree(corpus / part / "wav", corpus / "wav", dirs_exist_ok=True)
    tool("prepare-voxceleb", "--corpus", corpus / "wav", tmp_path / "data")
    for name in ("trials", "train/utt2session", "enrol/spk2gender"):
        assert (tmp_path / "data" / name).read_text() == (tmp_path / "work/data" / name).read_text()


def test_voxcelebs_three_lists_need_training_elsewhere(tmp_path, capfd):
    names = [f"id1000{n}/video/0000{take}.wav" for n in range(4) for take in (1, 2)]
    for name in names:
        write(tmp_path / "vox/wav" / name)
    write(tmp_path / "vox2/id00012/video/00001.m4a")
    lists = {"veri_test2": (0, 1, 2), "list_test_all2": (4, 5, 6), "list_test_hard": (6, 7, 0)}
    for file, (a, b, c) in lists.items():
        write_lines(
            tmp_path / f"vox/{file}.txt", [f"1 {names[a]} {names[b]}", f"0 {names[a]} {names[c]}"]
        )

    def prepared(out, *more, status=0):
        tool("prepare-voxceleb", "--corpus", tmp_path / "vox", *more, tmp_path / out, status=status)
        return sorted(path.name for path in tmp_path.glob(f"{out}/*trials"))

    assert prepared("own") == ["trials"]
    assert "speakers of E and H; to score them too" in capfd.readouterr().err
    prepared("refused", "--lists", "o,h", status=1)
    assert "leave no speaker" in capfd.readouterr().err
    assert prepared("all", "--train-corpus", tmp_path / "vox2") == [
        "E_trials",
        "H_trials",
        "trials",
    ]
    assert trial_rows(tmp_path / "all/H_trials")[1] == [names[6], names[0], "nontarget"]
    assert len(read_table(tmp_path / "all/test/wav.scp")) == 7
    for name in ("train", "enrol", "test"):
        assert_kaldi_accepts(tmp_path / "all" / name)
    write(tmp_path / "vox2/id10003/video/00001.m4a")
    prepared("leak", "--train-corpus", tmp_path / "vox2", status=1)
    assert "share 1 speaker (id10003)" in capfd.readouterr().err


@pytest.fixture
def server(monkeypatch):
    """A server on loopback. It has `files`, and ends a reply after each of `cuts` bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in server.files:
                return self.send_error(404)
            content = server.files[self.path]
            start = int(self.headers["Range"][6:-1]) if server.has_ranges else 0
            server.starts.append(start)
            self.send_response(206 if server.has_ranges else 200)
            if server.has_ranges:
                self.send_header(
                    "Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}"
                )
            self.send_header("Content-Length", len(content) - start)
            self.end_headers()
            self.wfile.write(content[start:][: server.cuts.pop(0) if server.cuts else None])

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.delays = []
        clock = SimpleNamespace(sleep=server.delays.append)
        monkeypatch.setattr("svkit.corpora.download.time", clock)
        server.files, server.cuts, server.starts, server.has_ranges = {}, [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def offer(server, name, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for inner, content in files.items():
            member = tarfile.TarInfo(inner)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    content = server.files[f"/{name}"] = buffer.getvalue()
    return Archive(name, hashlib.md5(content).hexdigest(), len(content))


def test_librispeech_from_its_download_to_the_report(server, tmp_path, monkeypatch):
    voices, source = Voices(tmp_path / "voices", 8, 4), tmp_path / "source"
    table = [";ID  |SEX| SUBSET |MINUTES| NAME"]
    for part, speakers in (
        ("train-clean-5", (19, 26, 32, 1088)),
        ("dev-clean-2", (84, 174, 251, 777)),
    ):
        for speaker, gender in zip(speakers, "fmfm", strict=True):
            table.append(f"{speaker:<5}| {gender.upper()} | {part} | 8.0 | |CBW|M")
            for chapter, n in ((100, 0), (100, 1), (2000, 0), (2000, 1)):
                name = f"LibriSpeech/{part}/{speaker}/{chapter}/{speaker}-{chapter}-{n:04}.flac"
                write(source / name, voices.take(speaker, gender))
    for part in ("train-clean-5", "dev-clean-2"):
        files = {str(f.relative_to(source)): f.read_bytes() for f in source.glob(f"*/{part}/*/*/*")}
        files["LibriSpeech/SPEAKERS.TXT"] = "\n".join(table).encode()
        monkeypatch.setitem(librispeech.ARCHIVES, part, offer(server, f"31/{part}.tar.gz", files))
    given = "--corpus", tmp_path / "corpus", "--download", "mini", "--mirror", server.url
    tool("prepare-librispeech", *given, tmp_path / "data")

    recipe("librispeech", tmp_path / "work", *given)
    assert server.starts == [0, 0]
    found = results(tmp_path / "work/exp")
    assert (found["num_target"], found["num_nontarget"]) == (4 * 4, 2 * 16)
    assert set(read_table(tmp_path / "work/data/train/spk2utt")) == {"19", "26", "32", "1088"}


@pytest.mark.parametrize(
    ("has_ranges", "starts"), [(True, [0, 50, 70, 70, 70, 70]), (False, [0] * 6)]
)
def test_a_download_resumes(has_ranges, starts, server, tmp_path):
    archive = offer(server, "a.tar.gz", {"top/a": bytes(range(256))})
    server.has_ranges, server.cuts = has_ranges, [50, 20, 0, 0, 0]
    with pytest.raises(SvkitError, match="run again to resume"):
        fetch(server.url, archive, tmp_path)
    for _ in range(2):
        fetch(server.url, archive, tmp_path)
    assert server.starts == starts
    assert (tmp_path / "top/a").read_bytes() == bytes(range(256))


def test_the_delay_between_failed_attempts_doubles(server, tmp_path):
    archive = offer(server, "a.tar.gz", {"a": b"content"})
    server.cuts = [0, 0]
    fetch(server.url, archive, tmp_path)
    assert server.delays == [2, 4]


def test_a_bad_download_unpacks_nothing(server, tmp_path):
    archive = offer(server, "a.tar.gz", {"a": b"content"})
    with pytest.raises(SvkitError, match="MD5"):
        fetch(server.url, Archive(archive.name, "0" * 32, archive.size), tmp_path / "in")
    with pytest.raises(SvkitError, match="404"):
        fetch(server.url, Archive("absent", archive.md5, 9), tmp_path / "in")
    with pytest.raises(SvkitError, match="outside"):
        fetch(server.url, offer(server, "b.tar.gz", {"../a": b"content"}), tmp_path / "in")
    assert not list(tmp_path.rglob("a"))
