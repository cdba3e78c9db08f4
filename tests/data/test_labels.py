"""Corpora whose speakers come from a table, or from a pattern in the files' names."""

import re
import shlex

import pytest

from svkit.audio.reader import AudioSource
from svkit.cli import main
from svkit.data.corpus import Labels, NoSpeakersError, list_recordings, load_corpus, read_corpus
from svkit.errors import SvkitError, UsageError

FILES = ["ann/1.wav", "ann/2.wav", "José B/1.wav"]
ROWS = [("ann/1.wav", "ann", "f"), ("ann/2.wav", "ann", ""), ("José B/1.wav", "José B", "m")]


def lines(form, rows=ROWS):
    return "".join(form.format(*row) for row in rows)


def table(root, text, encoding="utf-8"):
    (root / "list.csv").write_bytes(text.encode(encoding))
    return root / "list.csv"


@pytest.mark.parametrize(
    "text",
    [
        "file,speaker,gender\n" + lines("{},{},{}\n"),
        "\ufeffsep=;\r\nMy corpus;;\r\n\r\nSex;Speaker ID;File Name\r\n"
        + lines('{2};"{1}"; {0}\r\n;;\r\n', ROWS[::-1]),
        "path,notes,spk,gender\n" + lines('{},"a, b\nc",{},{}\n', ROWS * 2).replace("/", "\\"),
        "file,speaker,gender\n" + lines("{},{},{}\n").replace("é B,", "e\u0301\xa0 B,"),
        "wav|speaker|gender\n" + lines("{}|{}|{}\n").replace(".wav", ".FLAC"),
        "wav\tspeaker\tgender\n" + lines('"{}"\t{}\t{}\n').replace(".wav", ""),
    ],
)
def test_a_table_gives_what_its_folder_would(tree, text):
    root = tree("corpus", FILES, spk2gender="ann f\nJosé B m\n")
    assert read_corpus(table(root, text)) == read_corpus(root)


def test_common_voice(tree, tmp_path):
    rows = [
        f'{who * 128}\t{who}{n}.mp3\t"So, he said\t2\t{gender}\ten\n'
        for who, gender in zip("abc", ("male_masculine", "female", ""), strict=True)
        for n in (1, 2)
    ]
    root = tree("cv", [f"clips/{who}{n}.mp3" for who in "abc" for n in (1, 2)])
    path = root / "validated.tsv"
    path.write_text("client_id\tpath\tsentence\tup_votes\tgender\tlocale\n" + "".join(rows))
    found = [(u.speaker, u.gender, u.source.path) for u in read_corpus(path)[::2]]
    genders = {"a": "m", "b": "f", "c": None}
    assert found == [(who * 128, g, f"{root}/clips/{who}1.mp3") for who, g in genders.items()]
    with pytest.raises(NoSpeakersError, match=r"in clips.*validated\.tsv\?"):
        load_corpus(root)
    (tmp_path / "list").write_text("1 a1.mp3 clips/a2.mp3\n0 a1.mp3 b1\n")
    words = "--corpus", path, "--trials", tmp_path / "list", tmp_path / "out"
    assert main(["prepare-folder", *map(str, words)]) == 0
    assert (tmp_path / "out/train/spk2utt").read_text().split()[0] == "c" * 128


def test_named_columns_segments_and_channels(tree):
    text = "Datei;Wer;start;end;Side\ncall.wav;a;0,5;1:02,5;A\ncall.wav;b;70;;right\nx.wav;;;;\n"
    path = table(root := tree("corpus", ["call.wav", "x.wav"]), text)
    corpus = load_corpus(path, Labels(columns=["file=datei", "speaker=Wer"]))
    assert [(item.speaker, item.source) for item in corpus.utterances] == [
        ("a", AudioSource(f"{root}/call.wav", 0, 0.5, 62.5)),
        ("b", AudioSource(f"{root}/call.wav", 1, 70.0)),
    ]
    assert corpus.excluded[0]["reason"].endswith("line 4 gives it no speaker")
    with pytest.raises(SvkitError, match="no column Who, only Datei, Wer"):
        load_corpus(path, Labels(columns=["file=Datei", "speaker=Who"]))
    with pytest.raises(UsageError, match="ROLE=TITLE"):
        load_corpus(path, Labels(columns=["Wer"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines("{},{}\n"), "no column of files.*header row"),
        ("", "no column of files"),
        ("file,speaker\n", "lists no recordings"),
        ("file,who\n" + lines("{},{}\n"), "names no speakers.*--column speaker=TITLE"),
        ("file,speaker,Speaker\nann/1.wav,a,b\n", "two columns called speaker"),
        ("file,speaker\nann/1.wav,Lee, Ann\n", "line 2 has more columns"),
        ('file,speaker\nann/1.wav,"a\nann/2.wav,b\n', "check its quotes"),
        ("file,speaker\nann/1.wav,a\nann/1.wav,b\n", "lines 2 and 3 give .* to both a and b"),
        ("file,speaker\nann/1.wav,ann\nann/2.wav,Ann\n", "'ann' and 'Ann' are too alike"),
        ("file,speaker\n1.wav,a\n", "in several folders"),
        ("file,speaker\n3.wav,a\n", "such as 3.wav, do not exist"),
        ("file,speaker,start,end\nann/1.wav,a,3,2\n", "line 2: it runs from 3 to 2"),
        ("file,speaker,start\nann/1.wav,a,soon\n", "line 2: 'soon' is not a time"),
        ("file,speaker,channel\nann/1.wav,a,0\n", "line 2: the channel '0'.*--column channel="),
    ],
)
def test_a_faulty_table_is_named(tree, text, message):
    with pytest.raises(SvkitError, match=message):
        load_corpus(table(tree("corpus", FILES), text))


def test_another_encoding_is_named(tree):
    root = tree("corpus", FILES)
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(SvkitError, match=r"line \d is not UTF-8.*Windows-1252, UTF-16"):
            load_corpus(table(root, "file,speaker\n" + lines("{},{}\n"), encoding))
    (root / "spk2gender").write_bytes("ann f\nJosé B m\n".encode("cp1252"))
    with pytest.raises(SvkitError, match=r"spk2gender, line 2 .*Windows-1252"):
        load_corpus(root)
    data = tree("data", utt2spk="u s\n")
    (data / "wav.scp").write_bytes(f"u {root}/{FILES[2]}\n".encode("cp1252"))
    with pytest.raises(SvkitError, match="Windows-1252"):
        load_corpus(data)


@pytest.mark.parametrize(
    ("forms", "speakers"),
    [
        (["{}_01.wav", "{}_02.wav"], ["ann", "bob"]),
        (["{}_01.wav"], ["ann", "bob"]),
        (["{}1.wav", "{}2.wav"], ["ann", "bob"]),
        (["enroll/{}-enroll.flac", "test/{}-speech-01.flac"], ["id7", "id70"]),
        (["wav/{}_a.wav", "wav/{}_b.wav"], ["spk_1", "spk_2"]),
        (["mine/{}-a.wav", "mine/{}-b.wav"], ["1", "2"]),
        (["train/{}/1.wav", "test/{}/1.wav"], ["ann", "bob"]),
        (["mine/{}/day1/1.wav", "mine/{}/day2/1.wav"], ["ann", "bob"]),
    ],
)
def test_the_refusal_suggests_the_pattern(tree, forms, speakers):
    owners = {form.format(speaker): speaker for form in forms for speaker in speakers}
    root = tree("corpus", owners)
    with pytest.raises(NoSpeakersError) as refusal:
        load_corpus(root)
    pattern = shlex.split(re.search("--speaker-pattern ('.*?')", str(refusal.value))[1])[0]
    found = read_corpus(root, Labels(pattern))
    assert {item.source.path: item.speaker for item in found} == {
        f"{root}/{file}": speaker for file, speaker in owners.items()
    }


def test_a_pattern_with_sessions_leaves_a_second_corpus_alone(tree):
    labels = Labels("^(?P<session>[^_]+)_(.+)_", only_if_needed=True)
    flat = load_corpus(tree("flat", ["mon_ann_1.wav", "tue_bob_1.wav", "x.wav"]), labels)
    assert [(u.speaker, u.session) for u in flat.utterances] == [("ann", "mon"), ("bob", "tue")]
    assert flat.excluded[0]["path"].endswith("x.wav")
    nested = read_corpus(tree("nested", ["cy/a_b_1.wav", "dev/a_b_1.wav"]), labels)
    assert [item.speaker for item in nested] == ["cy", "dev"]
    for pattern, message in (("(", "no regular expression"), ("ann", r"needs \(...\)")):
        with pytest.raises(UsageError, match=message):
            load_corpus(flat.root, Labels(pattern))


def test_recordings_are_listed_without_speakers(tree):
    root = tree("any", ["x.wav", "x.mp3", "test/a/b/y.wav"])

    def listed(path):
        return {item.key: item.source.path for item in list_recordings(path).utterances}

    files = {"test-a-b-y": "test/a/b/y.wav", "x.mp3": "x.mp3", "x.wav": "x.wav"}
    expected = {key: f"{root}/{file}" for key, file in files.items()}
    assert listed(root) == expected
    assert listed(table(root, "\n".join(["file", *files.values()]))) == expected
    data = tree("data", wav_scp=f"u {root}/test/a/b/y.flac\n")
    assert listed(data) == listed(data / "wav.scp") == {"u": f"{root}/test/a/b/y.wav"}
    assert listed(root / "x.mp3") == {"x": f"{root}/x.mp3"}


def test_headerless_files_are_not_passed_over(tree, capsys):
    assert main(["check", "--nj=1", str(tree("corpus", **{"a.pcm": "ab" * 9000}))]) == 1
    assert re.search(r"a\.pcm: .*header", capsys.readouterr().out)
