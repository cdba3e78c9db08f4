from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT

from svkit.config.layers import dump_yaml, parse_yaml, set_layer
from svkit.config.schema import named_paths, option, redact_paths
from svkit.errors import SvkitError, UsageError
from svkit.system.conf import resolve
from svkit.system.lookup import load_conf

CONFS = sorted(ROOT.glob("conf/*.yaml"))


def conf(tmp_path, text, *assignments):
    (tmp_path / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_conf(str(tmp_path / "mine.yaml"), assignments)


@pytest.mark.parametrize("path", CONFS, ids=lambda path: path.stem)
def test_resolved_settings_resolve_to_themselves(path):
    loaded = load_conf(path.stem)
    assert resolve([parse_yaml(dump_yaml(loaded.plain()), "saved")]) == loaded


def test_each_layer_overrides_every_subsystem_of_those_before(tmp_path):
    (tmp_path / "base.yaml").write_text(
        "map: {relevance: 1}\n"
        "subsystems: {a: {map: {relevance: 2}, ubm: {num_gauss: 4}}, b: {}, c: {}}"
    )

    def relevances(text, *assignments):
        subsystems = conf(tmp_path, f"extends: base\n{text}", *assignments).subsystems
        return {each.name: each.options.map.relevance for each in subsystems}

    assert relevances("") == {"a": 2, "b": 1, "c": 1}
    assert relevances("map: {relevance: 3}\nsubsystems: {c: off}") == {"a": 3, "b": 3}
    assert relevances("map.relevance: 3", "subsystems.b.map.relevance=4") == {
        "a": 3,
        "b": 4,
        "c": 3,
    }
    assert conf(tmp_path, "extends: base\nubm:").subsystems[0].options.ubm.num_gauss == 4


def test_a_change_of_family_drops_only_inherited_sections(tmp_path):
    assert conf(tmp_path, "extends: techila", "family=ivector").subsystems[0].options.ivector
    with pytest.raises(SvkitError, match="unknown conf key map"):
        conf(tmp_path, "extends: techila\nfamily: ivector", "map.relevance=4")


def test_only_wider_subsystems_need_a_band(tmp_path):
    text = "subsystems: {w: {features: {high_freq: 7000}}, n: {features: {sample_rate: 8000}}}"
    assert [each.min_bandwidth for each in conf(tmp_path, text).subsystems] == [0.92 * 7000, 0]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbfubm:\r\n  num_gauss: 16\r\n\r\n",
        "ubm: {num_gauss: 16}".encode("utf-16"),
        b"# title\n---\nubm: {num_gauss: '16'}",
        b"ubm.num_gauss: 016",
        b"ubm: {num_gauss: 1.6e1}\nfamily: GMM_UBM",
    ],
)
def test_confs_as_people_save_them(tmp_path, data):
    assert conf(tmp_path, data) == conf(tmp_path, "ubm: {num_gauss: 16}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ubm: {num_gaus: 4}", "ubm.num_gaus; did you mean ubm.num_gauss"),
        ("subsystems: {a: {featurs: {}}}", "subsystems.a.featurs; did you mean"),
        ("ubm: {num_gauss: many}", "ubm.num_gauss is 'many', but must be a whole number"),
        ("ubm: {num_gauss: 1000000000}", "ubm.num_gauss .* at most"),
        ("seed: 1\nseed: 2", "line 2: the key seed stands twice"),
        ("ubm:\n\tnum_gauss: 4", "line 2"),
        ("num_gauss=4", "key: value"),
        ("family: xvector", "family is 'xvector'"),
        ("extends: nothing", "no conf 'nothing'.*techila"),
        ("extends: ./mine.yaml", "circle"),
        ("seed: !!python/object/apply:os.getpid []", "line 1"),
        ("a: &a [*a]", "too large"),
        ("subsystems: {../x: {}}", "subsystem name"),
    ],
)
def test_a_bad_conf_is_named(tmp_path, text, message):
    with pytest.raises(SvkitError, match=message):
        conf(tmp_path, text)


def test_set_keeps_a_path_as_text_and_finds_it_from_its_own_folder(tmp_path, monkeypatch):
    (tmp_path / "hum #1: 'a'.wav").touch()
    monkeypatch.chdir(tmp_path)
    assignments = ["test_distortion.noise=file", "test_distortion.noise_file=hum #1: 'a'.wav"]
    assert load_conf("techila", assignments).run.test_distortion.noise_file == str(
        tmp_path / "hum #1: 'a'.wav"
    )
    with pytest.raises(UsageError, match="key=value"):
        set_layer("ubm.num_gauss")


words = st.sampled_from(["ubm", "subsystems", "family", "norm", "method", "augment", "a", "seed"])
trees = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
)


@given(st.lists(st.dictionaries(words, trees, max_size=3), max_size=3))
def test_any_tree_resolves_or_is_refused_by_name(layers):
    try:
        resolved = resolve(layers)
    except SvkitError as error:
        assert "conf key" in str(error) or "subsystem" in str(error)
    else:
        assert resolve([resolved.plain()]) == resolved


def test_a_tuple_of_paths_is_listed_and_redacted():
    @dataclass(frozen=True)
    class Options:
        files: tuple[str, ...] = option((), "Input files.", path=True)

    options = Options(("/data/a", "owner/name"))
    assert list(map(str, named_paths(options))) == ["/data/a"]
    assert redact_paths(options).files == ("(local file)", "owner/name")
