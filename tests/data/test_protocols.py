"""Stage 0: generated protocols, users' lists, leak checks and the hand-over."""

import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_kaldi_accepts, trials_of

from svkit.audio.reader import AudioSource
from svkit.corpora.folder import prepare_folder
from svkit.data.datadir import Utterance, read_data_dir
from svkit.data.generate import by_speaker, generate_protocol, sample_training
from svkit.data.handover import (
    Notes,
    read_conditions,
    read_notes,
    read_people,
    resolve_names,
    write_handover,
)
from svkit.data.options import ProtocolOptions
from svkit.data.protocol import Protocol
from svkit.data.tables import read_table
from svkit.errors import SvkitError
from svkit.io.trials import read_trials

SIDES = "enrol", "test"


def said(speaker, take, session=None, gender=None):
    key = f"{speaker}-{take}"
    return Utterance(key, speaker, AudioSource(f"/audio/{key}.wav"), session, gender)


def files_of(speakers, takes=("s1/a", "s1/b", "s2/a")):
    return [f"{speaker}/{take}.wav" for speaker in speakers for take in takes]


def speakers_in(path):
    return set(read_people(path).values())


def pairs_of(protocol):
    trials = protocol.trials
    sides = zip(trials.enrol, trials.test, trials.target, strict=True)
    return [(protocol.models[e][0], protocol.tests[t], target) for e, t, target in sides]


@pytest.fixture
def prepare(tree, tmp_path):
    """Return a function that runs stage 0; a list is given as its text."""

    def prepare(corpus, out="out", **given):
        for name in {"trials", "enrol", "dev_trials"} & given.keys():
            given[name] = tree("lists", **{name: given[name]}) / name
        prepare_folder(tmp_path / out, corpus=corpus, **given)
        return tmp_path / out

    return prepare


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("xyz")), max_size=12))
def test_generated_trials_are_exactly_the_permitted_pairs(extra):
    places = [("a", "x"), ("a", "y"), ("c", "x"), ("c", "y"), *extra]
    items = [said(s, n, session, "mf"[ord(s) % 2]) for n, (s, session) in enumerate(places)]
    expected = {
        (frozenset((a, b)), a.speaker == b.speaker)
        for a, b in combinations(items, 2)
        if (a.session != b.session if a.speaker == b.speaker else a.gender == b.gender)
    }
    found = pairs_of(generate_protocol(items, ProtocolOptions(), 0)[0])
    assert len(found) == len(expected)
    assert {(frozenset((a, b)), target) for a, b, target in found} == expected


def test_a_large_list_is_an_even_sample_in_little_memory():
    items = [said(f"s{s}", n, str(n % 2)) for s in range(4) for n in range(2000 if s else 40)]
    options = ProtocolOptions(max_target_trials=400, max_nontarget_trials=500)
    tracemalloc.start()
    protocol, warnings = generate_protocol(items, options, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(items) ** 2 / 3
    found = pairs_of(protocol)
    assert len({frozenset(pair[:2]) for pair in found}) == 900
    assert set(Counter(a.speaker for a, _, target in found if target).values()) == {100}
    assert "sample of 400 of 3,000,400 target" in " ".join(warnings)


@pytest.mark.parametrize(
    ("sessions", "genders", "expected"),
    [
        ([None, None], [None, None], ["Sessions are unknown", "Genders are unknown"]),
        (["x", "x"], ["m", "f"], ["Too few speakers have two sessions", "No two speakers"]),
        (["x", "y"], ["m", "m"], []),
    ],
)
def test_what_could_not_be_done_is_said(sessions, genders, expected):
    people = zip("ab", genders, strict=True)
    items = [said(s, n, at, gender) for s, gender in people for n, at in enumerate(sessions)]
    protocol, warnings = generate_protocol(items, ProtocolOptions(), 0)
    assert (protocol.trials.target.sum(), len(protocol.trials)) == (2, 6)
    assert all(text.startswith(start) for text, start in zip(warnings, expected, strict=True))


def test_a_folder_is_split_by_speaker_repeatably(tree, prepare):
    genders = "".join(f"{speaker} {'mf'[n % 2]}\n" for n, speaker in enumerate("abcdefgh"))
    corpus = tree("corpus", [*files_of("abcdefgh"), "lone/x.wav"], spk2gender=genders)
    out = prepare(corpus)
    train, test = speakers_in(out / "train"), speakers_in(out / "test")
    assert "lone" in train and len(train) == 5 and len(test) == 4 and not train & test
    assert Counter(item.gender for item in read_data_dir(out / "test")) == {"m": 6, "f": 6}
    assert (out / "enrol/wav.scp").read_text() == (out / "test/wav.scp").read_text()
    assert read_notes(out) == Notes(generated=True)

    def contents(root):
        return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    assert contents(prepare(corpus, "again")) == contents(out)
    assert contents(prepare(corpus, "other", seed=1)) != contents(out)
    assert not (prepare(corpus, "all", need_train=False) / "train").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (files_of("ab"), "2 speakers.*--train-corpus"),
        (files_of("abcd", ["x"]), "no target trial.*two recordings"),
        (files_of("abc"), None),
        (["a/x.wav", "a/y.wav", "b/x.wav", "c/x.wav"], None),
    ],
)
def test_tiny_corpora(tree, prepare, files, message):
    if message:
        with pytest.raises(SvkitError, match=message):
            prepare(tree("corpus", files))
    else:
        assert set(read_trials(prepare(tree("corpus", files)) / "trials").target) == {True, False}


def resolve_trials(trials, enrol, test):
    sides = (
        (trials.enrol_names, enrol, read_table(enrol / "spk2utt")),
        (trials.test_names, test, read_table(test / "utt2spk")),
    )
    return [
        resolve_names(names, read_table(d / "aliases"), ids, "id", "it") for names, d, ids in sides
    ]


def audio_behind(out, name="", sides=""):
    """Return each trial's enrolment files and test file, as the later stages find them."""
    trials, folders = read_trials(out / f"{name}trials"), [out / f"{sides}{s}" for s in SIDES]
    models, tests = resolve_trials(trials, *folders)
    enrol, test = read_data_dir(folders[0]), {u.key: u for u in read_data_dir(folders[1])}

    def short(item):
        return item.source.path.partition("corpus/")[2].removesuffix(".wav")

    return [
        (sorted(short(u) for u in enrol if u.speaker == models[e]), short(test[tests[t]]))
        for e, t in zip(trials.enrol, trials.test, strict=True)
    ]


def test_names_are_speakers_ids_or_paths(tree, prepare):
    corpus = tree("corpus", files_of(["1", "13", "Zoé B", "rest"]))
    lines = [
        "13 1-s2-a nontarget",
        "1 ./1/s2/a.wav target",
        "Zoe\u0301 B Zoé B\\s1\\b target",
        f"1/s1/a.wav {corpus}/13/s1/a.wav nontarget",
    ]
    out = prepare(corpus, trials="\n".join(lines))
    assert audio_behind(out) == [
        (["13/s1/b", "13/s2/a"], "1/s2/a"),
        (["1/s1/a", "1/s1/b"], "1/s2/a"),
        (["Zoé B/s1/a", "Zoé B/s2/a"], "Zoé B/s1/b"),
        (["1/s1/a"], "13/s1/a"),
    ]
    assert (out / "trials").read_text().splitlines()[:2] == lines[:2]
    assert speakers_in(out / "train") == {"rest"}
    assert read_notes(out).warnings == []


@pytest.mark.parametrize(
    "enrol",
    [
        "one a-s1-a\nboth a-s1-a a/s1/b.wav\nb b b/s1/a.wav\n",
        "model,file\r\nboth,a-s1-b\r\none,a-s1-a\r\nboth,a-s1-a\r\nb,b b/s1/a.wav\r\n",
        "one a-s1-a\nboth a-s1-a,a-s1-b\nb\tb b/s1/a.wav\n",
    ],
)
def test_enrolment_lists(tree, prepare, enrol):
    corpus = tree("corpus", files_of(["a", "b b", "c"]))
    out = prepare(corpus, enrol=enrol, trials="both a-s2-a\none a-s1-b\nb a-s2-a\n")
    expected = [(["a/s1/a", "a/s1/b"], "a/s2/a"), (["a/s1/a"], "a/s1/b"), (["b b/s1/a"], "a/s2/a")]
    assert audio_behind(out) == expected
    assert read_people(out / "enrol") == {"one": "a", "both": "a", "b": "b%20b"}
    assert_kaldi_accepts(out / "enrol")
    generated = prepare(corpus, "generated", enrol=enrol)
    assert speakers_in(generated / "train") == {"c"}
    targets = read_trials(generated / "trials").target
    tests = [test for (_, test), t in zip(audio_behind(generated), targets, strict=True) if t]
    assert sorted(tests) == ["a/s2/a", "a/s2/a", "b b/s2/a"]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"trials": "a a-s1-a target\na nobody nontarget"}, "line 2: nobody not found"),
        ({"trials": "a s1/a.wav target"}, "line 1: s1/a.wav is ambiguous"),
        ({"trials": "a-s1-a a/s1/a.wav target"}, "inside their own enrolment"),
        ({"trials": "m a-s1-a target", "enrol": "m a-s1-a a-s1-b"}, "inside their own enrolment"),
        ({"trials": "a a-s1-a 1\na a-s1-b 1\na a-s2-a 1"}, "none to enrol from"),
        ({"trials": "a b nontarget"}, "b is a speaker with several"),
        ({"trials": "a b-s1-a nontarget\nc b-s1-a nontarget"}, "none to train on"),
        ({"trials": "b a-s1-a 0", "enrol": "m a-s1-b"}, "no model b"),
        ({"enrol": "m a-s1-a\nn a-s9-z"}, "line 2: a-s9-z not found"),
        ({"trials": "a a-s1-a 1", "dev_trials": "b b-s1-a 1"}, "both target and non-target"),
    ],
)
def test_faulty_lists_are_named(tree, prepare, lists, message):
    with pytest.raises(SvkitError, match=message):
        prepare(tree("corpus", files_of("abc")), **lists)


def test_a_name_that_is_a_speaker_and_an_utterance(tree, prepare):
    data = tree("data", wav_scp="a /1\nb /2\nc /3\n", utt2spk="a b\nb c\nc c\n")
    with pytest.raises(SvkitError, match="c is ambiguous: it may be the speaker c"):
        prepare(data, trials="b c nontarget", need_train=False)


def test_overlapping_segments_are_the_same_audio(tree, prepare):
    segments = "u r 0 2\nv r 1 3\nw r 2 4\n"
    data = tree("data", wav_scp="r /r\n", segments=segments, utt2spk="u s\nv s\nw s\n")
    prepare(data, trials="u w target", need_train=False)
    with pytest.raises(SvkitError, match="own enrolment: `u v`"):
        prepare(data, trials="u w target\nu v target", need_train=False)


def test_labels_that_contradict_the_folders_are_reported(tree, prepare):
    out = prepare(tree("corpus", files_of("abc")), trials="a b-s1-a target\na a-s1-a target")
    assert "labels of 1 trials disagree" in read_notes(out).warnings[0]


def test_speakers_on_both_sides(tree, prepare):
    corpus, train = tree("corpus", files_of("ab")), tree("train", files_of("Bc"))

    def run(policy):
        options = ProtocolOptions(shared_speakers=policy)
        out = prepare(corpus, policy, train_corpus=train, options=options)
        return speakers_in(out / "train"), read_notes(out).shared_speakers

    with pytest.raises(SvkitError, match=r"share 1 speaker \(B\).*namesakes"):
        run("refuse")
    assert run("drop") == ({"c"}, False)
    assert run("namesakes") == ({"B@training", "c"}, False)
    assert run("allow") == ({"B", "c"}, True)
    (train / "c/copy.wav").symlink_to(corpus / "a/s1/a.wav")
    with pytest.raises(SvkitError, match=r"very same audio.*copy\.wav"):
        run("namesakes")


def test_development_data(tree, prepare):
    corpus = tree("corpus", files_of("abcdef"))
    out = prepare(corpus, dev_trials="a a-s1-a target\na b-s1-a nontarget")
    assert speakers_in(out / "dev_test") == {"a", "b"}
    assert speakers_in(out / "train") | speakers_in(out / "test") == set("cdef")
    out = prepare(corpus, "own", dev_corpus=tree("dev", files_of("xy")))
    assert len(read_trials(out / "dev_trials")) == 2 * 2 + 3 * 3
    with pytest.raises(SvkitError, match="development and evaluation data share"):
        prepare(corpus, "leak", dev_corpus=corpus)


def test_a_recipes_own_handover(tmp_path):
    trials = trials_of(["m", "m", "m"], ["a-2", "b-1", "c-1"], [True, False, False])
    protocol = Protocol(trials, [[said("a", 1)]], [said("a", 2), said("b", 1), said("c", 1)])
    with pytest.raises(SvkitError, match="also in the training data: b"):
        write_handover(tmp_path, evaluation=protocol, train=[said("b", 2)])
    assert read_notes(tmp_path) == Notes()
    masks = {"1": np.array([True, True, False]), "tel": np.array([False, True, False])}
    write_handover(tmp_path, evaluation=protocol, conditions=masks)
    found = read_conditions(tmp_path / "trial2cond", trials)
    np.testing.assert_equal(found, masks)
    (tmp_path / "trial2cond").write_text("m b-1 1,tel\nm a-2 1\n")
    np.testing.assert_equal(read_conditions(tmp_path / "trial2cond", trials), masks)
    with pytest.raises(SvkitError, match="lacks: z"):
        resolve_trials(trials_of(["m"], ["z"]), tmp_path / "enrol", tmp_path / "test")


def test_an_empty_cell_in_an_enrolment_list(tree, prepare):
    out = prepare(tree("corpus", files_of("abc")), enrol="m,a-s1-a,,a-s1-b\nn,b-s1-a\n")
    assert (out / "enrol/spk2utt").read_text() == "m m-a-s1-a m-a-s1-b\nn n-b-s1-a\n"


def test_a_training_sample_keeps_speakers_with_several_sessions():
    everything = [said(f"s{s}", take, f"day{take % 5}") for s in range(30) for take in range(20)]
    for count, sizes in ((40, {4}), (180, {6})):
        groups = by_speaker(sample_training(everything, count, 0)).values()
        assert (sum(map(len, groups)), set(map(len, groups))) == (count, sizes)
        assert all(len({item.session for item in group}) >= 4 for group in groups)


def test_a_list_may_name_files_by_their_former_extension(tree, prepare):
    corpus = tree("corpus", ["a/x.flac", "a/y.flac", "a/y.wav", "b/x.flac"])
    out = prepare(corpus, trials="1 a/x.wav a/y.wav")
    assert audio_behind(out) == [(["a/x.flac"], "a/y")]


def test_a_trial_list_in_windows_1252(tree, tmp_path):
    (tmp_path / "trials").write_bytes("a a-s1-a 1\nJosé a-s1-a 0\n".encode("cp1252"))
    corpus = tree("corpus", files_of(["a", "José", "c"]))
    with pytest.raises(SvkitError, match=r"trials, line 2 is not UTF-8.*Windows-1252"):
        prepare_folder(tmp_path / "out", corpus=corpus, trials=tmp_path / "trials")


def test_enrolment_ids_sort_as_their_models_do(tree, prepare):
    enrol = "1 b-s1-a\n13 a-s1-a\n1-a a-s1-a a-s1-b\n"
    assert_kaldi_accepts(prepare(tree("corpus", files_of("abc")), enrol=enrol) / "enrol")


def test_several_training_corpora(tree, prepare):
    def corpus(name, files):
        root = tree(name, files)
        for file in files:
            (root / file).write_text(name + file)
        return root

    first = corpus("one", ["ann/x.wav", "bob/x.wav", "cy/x.wav"])
    second = corpus("two", ["ann/x.wav", "bob/y.wav", "cyril/y.wav", "di/x.wav"])
    (second / "bob/copy.wav").write_bytes((first / "bob/x.wav").read_bytes())
    (second / "cyril/link.wav").symlink_to(first / "cy/x.wav")
    evaluated = tree("corpus", files_of("xy"))
    out = prepare(evaluated, train_corpus=[first, second, first])
    groups = by_speaker(read_data_dir(out / "train"))
    assert {name: [u.source.path[-11:] for u in own] for name, own in groups.items()} == {
        "ann": ["e/ann/x.wav"],
        "ann@2": ["o/ann/x.wav"],
        "bob": ["e/bob/x.wav", "o/bob/y.wav"],
        "cy": ["ne/cy/x.wav", "cyril/y.wav"],
        "di": ["wo/di/x.wav"],
    }
    with pytest.raises(SvkitError, match=r"share 1 speaker \(di\)"):
        prepare(tree("leaky", files_of(["di", "z"])), "leak", train_corpus=[first, second])


def test_several_trial_lists(tree, tmp_path):
    corpus = tree("corpus", files_of("abcde"))
    texts = {
        "first": "a/s1/a a/s2/a target",
        "Hard-trials.txt": "0 a/s1/a b/s1/a",
        "dev": "c c-s1-a target",
    }
    lists = tree("lists", **texts)
    out = tmp_path / "out"
    prepare_folder(out, corpus=corpus, trials=[lists / name for name in texts])
    assert audio_behind(out) == [(["a/s1/a"], "a/s2/a")]
    assert audio_behind(out, "hard_") == [(["a/s1/a"], "b/s1/a")]
    assert audio_behind(out, "list3_", "list3_") == [(["c/s1/b", "c/s2/a"], "c/s1/a")]
    assert not (out / "hard_test").exists() and not (out / "dev_trials").exists()
    assert speakers_in(out / "train") == {"d", "e"}


def test_features_beside_the_audio_are_carried_unless_svkit_made_them(tree, prepare):
    keys = [f"{speaker}-{n}" for speaker in "abc" for n in (1, 2)]

    def entries(form, keys=keys):
        return "".join(f"{key} {form.format(key)}\n" for key in keys)

    data = tree(
        "data",
        ["own.ark"],
        wav_scp=entries("/{}.wav"),
        utt2spk=entries("{[0]}"),
        feats_scp=entries("own.ark:{[2]}", keys[1:]),
        vad_scp=entries("gone/vad-0123456789abcdef0123/1.ark:{[2]}"),
    )
    assert {item.feats for item in read_data_dir(data)} == {None}
    out = prepare(data, enrol="m a-2\n", trials="m a-1 1\nm b-1 0")
    assert (out / "enrol/feats.scp").read_text() == f"m-a-2 {data}/own.ark:2\n"
    assert (out / "test/feats.scp").read_text() == f"b-1 {data}/own.ark:1\n"
    assert (out / "train/feats.scp").exists() and not list(out.glob("*/vad.scp"))
    with pytest.raises(SvkitError, match=r"has its own features and .*other has not"):
        prepare(data, "mixed", train_corpus=tree("other", files_of("xy")))
    with pytest.raises(SvkitError, match="lacks every utterance of one"):
        prepare(data, "lacking", enrol="m a-1\n", trials="m a-2 1\nm b-1 0")
