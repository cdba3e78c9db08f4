"""Usage errors for options and edits that would silently have no effect."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from svkit.config.layers import Layer, dump_yaml, find_conf, parse_yaml, read_yaml, set_layer
from svkit.config.schema import differences
from svkit.corpora.options import CorpusOption
from svkit.errors import UsageError, some_of
from svkit.io.atomic import write_text
from svkit.run.saved_options import read_saved
from svkit.run.work_dir import CONF
from svkit.system.conf import Conf
from svkit.system.lookup import conf_folders

_UNEDITED_CONF = CONF.with_name(f".{CONF.name}")
_STAGE_6_SECTIONS = {"calibration", "norm", "report", "seed"}


def check_given_options(
    given: Mapping[str, Any],
    options: Mapping[str, Any],
    conf: Conf,
    unused_corpus_options: Sequence[CorpusOption],
) -> None:
    """Raise UsageError if one of this call's `given` options has no effect on the run.

    `options` also holds the saved ones. `unused_corpus_options` are those of a skipped stage 0.
    """
    if "model" in options and "train_corpus" in given:
        raise UsageError(
            f"--train-corpus has no effect with --model {options['model']}, which is already "
            "trained; recalibrate it with --dev-corpus, or train a new model with --config NAME"
        )
    for option in unused_corpus_options:
        if option.name in given:
            raise UsageError(
                f"{option.flag} has no effect, because data/ was not prepared by stage 0; "
                "remove the option, or give --corpus and another --work-dir"
            )
    for name in ("device", "threads"):
        if name in given and "onnx" not in conf.families.split():
            raise UsageError(
                f"--{name} applies only to a network, and the conf has none; remove it"
            )
    protocol_keys = {
        key for text in given.get("set", ()) for key in set_layer(text).get("protocol") or ()
    }
    for key, cause in (
        ("train_share", "model"),
        ("train_share", "train_corpus"),
        ("max_train_recordings", "model"),
    ):
        if key in protocol_keys and cause in options:
            flag = f"--{cause.replace('_', '-')}"
            raise UsageError(f"--set protocol.{key} has no effect with {flag}; remove it")


def check_imported_score_options(
    directory: Path, conf: Conf, config: str | None, assignments: Sequence[str], cohort: Path | None
) -> None:
    """Raise UsageError if stage 6 would ignore an option, as `directory` has only score files.

    `conf` was resolved from the step's `--config` (`config`) and `--set` (`assignments`).
    """
    ineffective = [f"--cohort {cohort}"] if cohort else []
    ineffective += (
        f"--set {text}" for text in assignments if set_layer(text).keys() - _STAGE_6_SECTIONS
    )
    is_normalised = any(subsystem.norm.method != "none" for subsystem in conf.subsystems)
    if is_normalised and any("norm" in layer for layer in _list_user_layers(config, assignments)):
        ineffective.append("norm.method")
    if ineffective:
        raise UsageError(
            f"{some_of(ineffective)} has no effect on the imported scores in {directory}, which "
            "are only fused and calibrated; remove it. `svkit normalise-scores` normalises them"
        )


def _list_user_layers(config: str | None, assignments: Sequence[str]) -> list[Layer]:
    """Return the layers that the user wrote: each `--set`, and a conf file that is not shipped."""
    if config == str(CONF):  # It is resolved, and `run.yaml` says from what.
        saved = read_saved(Path(), [])
        config, assignments = saved.get("config"), [*saved.get("set", []), *assignments]
    layers = [set_layer(text) for text in assignments]
    directories = conf_folders()
    path = find_conf(config, directories) if config else None
    if path and path.resolve().parent != directories[-1].resolve():
        layers.append(read_yaml(path))
    subsystems = [
        section for layer in layers for section in (layer.get("subsystems") or {}).values()
    ]
    return [*layers, *filter(None, subsystems)]


def write_conf_record(conf: Conf) -> None:
    """Write `exp/conf.yaml`, and the copy with which `check_conf_record` detects edits."""
    for path in (_UNEDITED_CONF, CONF):
        write_text(path, dump_yaml(conf.plain()))


def check_conf_record(conf: Conf) -> None:
    """Raise UsageError if `exp/conf.yaml` has edits that a run with `conf` would discard."""
    if not (CONF.exists() and _UNEDITED_CONF.exists()):
        return
    if CONF.read_bytes() == _UNEDITED_CONF.read_bytes():
        return
    written, edited = (parse_yaml(path.read_bytes(), str(path)) for path in (_UNEDITED_CONF, CONF))
    unapplied_keys = {change.partition(":")[0] for change in differences(edited, conf.plain())}
    edits = differences(written, edited)
    if discarded := [edit for edit in edits if edit.partition(":")[0] in unapplied_keys]:
        raise UsageError(
            f"{CONF.absolute()} was edited ({some_of(discarded)}), which has no effect: it only "
            "records the last run's conf. Give the change with --set KEY=VALUE, or move the file "
            "and give it with --config FILE; delete it to discard the edit"
        )
