"""A run of a recipe: its work directory, options and conf are settled, and its stages run."""

import json
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svkit.config.layers import find_conf, parse_yaml, set_layer
from svkit.config.schema import as_plain, differences, named_paths
from svkit.corpora.options import CorpusOption, as_list
from svkit.errors import SvkitError, UsageError, some_of
from svkit.io.atomic import write_text
from svkit.run import work_dir
from svkit.run.cache import Policy, read_json
from svkit.run.code_digest import compute_code_digest
from svkit.run.context import Runtime
from svkit.run.digests import file_digest
from svkit.run.ineffective import check_conf_record, check_given_options, write_conf_record
from svkit.run.saved_options import BENEATH, combined, read_saved, saved_text, settle_conflicts
from svkit.run.script import environment, run_script
from svkit.run.work_dir import CONF, DATA, EXP, PREPARED_WITH, RECIPE
from svkit.system.conf import Conf, resolve
from svkit.system.lookup import conf_folders, named_layers
from svkit.system.model_file import ModelFile
from svkit.system.previous_models import back_up_model

log = logging.getLogger(__name__)

_PASSED_ON = ("model", "adapt_corpus", "nj", "cmd", "allow_commands", "skip_unusable")


@dataclass(frozen=True)
class Recipe:
    """What a `run.sh` says about itself."""

    script: Path
    default_config: str
    corpus_options: Sequence[CorpusOption]
    how_to_obtain: str
    """What to say when there is no corpus. A recipe with nothing to say runs the demo."""

    @property
    def path_names(self) -> list[str]:
        return [
            *(each.name for each in self.corpus_options if each.is_path),
            "model",
            "adapt_corpus",
        ]


@dataclass(frozen=True)
class Stages:
    """`--stage` and `--stop-stage`."""

    first: int | None
    last: int | None


def run_recipe(
    recipe: Recipe,
    work: Path | None,
    given: dict[str, Any],
    stages: Stages,
    reset: bool,
    call: Callable[[list[str]], int],
) -> int:
    """Run the stages in the locked work directory, and return the exit status.

    `call(words)` does what `svkit words...` would.
    """
    if "config" in given:
        found = find_conf(given["config"], conf_folders())
        given["config"] = str(found.resolve()) if found == Path(given["config"]) else found.stem
    work = work or _default_work_dir(recipe, given)
    saved = read_saved(work, recipe.path_names)
    names = [each.name for each in recipe.corpus_options]
    options = combined({} if reset else saved, given, names)
    # A saved --train-corpus stays saved for the next run that trains.
    unused = {"train_corpus"} if "model" in options else set()
    corpus = {name: options[name] for name in names if name in options and name not in unused}
    # To recalibrate a model, the development corpus is enough.
    only_calibrates = "model" in options and "dev_corpus" in corpus and "corpus" not in corpus
    if only_calibrates:
        corpus = {name.removeprefix("dev_"): value for name, value in corpus.items()}
    by_hand = "corpus" not in corpus and _is_by_hand(work)
    if not by_hand:
        _check_inputs(recipe, corpus, work)
    conf, model = _conf(recipe, options, given.get("set", []))
    check_given_options(given, options, conf, recipe.corpus_options if by_hand else ())
    for subsystem in conf.subsystems:
        subsystem.family.check_dependencies()

    with work_dir.taken(work), chdir(work), Runtime.entered() as runtime:
        if options.get("config") != str(CONF.resolve()):
            check_conf_record(conf)
        if not (EXP / "final").exists():  # There is surely work, so the jobs start up meanwhile.
            jobs = runtime.jobs(options.get("cmd"), options.get("nj"))
            jobs.start_workers("svkit.steps.calibrate")
        if model and options["model"].is_relative_to((work / EXP).resolve()):
            options["model"] = back_up_model(options["model"])  # This run may replace it.
        _tell_changes(conf, {k: v for k, v in saved.items() if k not in unused}, options, given)
        _name_kaldi_settings(recipe, options)
        if not corpus and not by_hand:
            corpus["corpus"] = _demo_corpus(work)
        prepared_with = _preparation(recipe, conf, corpus, work)

        def remember() -> None:
            write_text(Path("run.yaml"), saved_text(options, work))
            write_text(RECIPE, f"{os.path.relpath(recipe.script, work)}\n{recipe.script}\n")

        def answer(words: list[str]) -> int:
            if words != ["prepared"]:
                return call(words)
            # Options are saved only now, so that a mistake in them does not outlast the call.
            runtime.cache.has_changes |= work_dir.publish_data()
            write_text(PREPARED_WITH, json.dumps(prepared_with))
            remember()
            return 0

        if stages.first and not by_hand:
            _require_prepared(prepared_with, stages.first, unused)
        if stages.first or by_hand:
            remember()
        write_conf_record(conf)
        variables = {
            "run": f"{os.getpid()}-{time.time_ns()}",
            "config": work / CONF,
            "first_stage": stages.first,
            "last_stage": stages.last,
            "families": conf.families,
            "data_by_hand": by_hand,
            "only_calibrates": only_calibrates,
        } | {name: options.get(name) for name in _PASSED_ON}
        variables |= {name: options[name] for name in ("device", "threads") if name in options}
        flags = [w for each in recipe.corpus_options for w in each.words(corpus.get(each.name))]
        with environment(variables):
            status = run_script(recipe.script, flags, answer)
        if not (status or runtime.cache.has_changes) and stages.last in range(7):
            print("Nothing has changed since the last run.")
        return status


def _preparation(recipe: Recipe, conf: Conf, corpus: dict[str, Any], work: Path) -> dict[str, Any]:
    """Return what decides stage 0's result, besides the corpus's files."""
    options = parse_yaml(saved_text(corpus, work), "the options") or {}
    lists = {
        each.flag: [file_digest(path) for path in as_list(corpus[each.name])]
        for each in recipe.corpus_options
        if each.kind == "FILE" and each.name in corpus
    }
    protocol = as_plain(conf.run.protocol)
    settings = {"protocol": protocol, "seed": conf.run.seed}
    return {"options": options, "content": lists, "code": compute_code_digest("prepare")} | settings


def _require_prepared(wanted: dict[str, Any], first: int, unused_options: set[str]) -> None:
    """Stop a run that skips stage 0, if `data` was prepared for something else or not at all."""
    policy = Policy(0, first)
    if not (found := read_json(PREPARED_WITH)) or not (DATA / "trials").exists():
        raise policy.stale(f"{DATA.absolute()} is not prepared")
    if found.get("code") != wanted["code"]:
        raise policy.stale("svkit's code or libraries changed")
    found["options"] = {k: v for k, v in found["options"].items() if k not in unused_options}
    if changed := differences(found, wanted):
        raise policy.stale(f"the corpus options or settings changed ({some_of(changed)})")


def _is_by_hand(work: Path) -> bool:
    """Return whether `data` was made by the user, in place of stage 0."""
    return (work / DATA / "trials").exists() and "trials" not in work_dir.published(work)


def _default_work_dir(recipe: Recipe, given: dict[str, Any]) -> Path:
    home = recipe.script.parent.resolve()
    in_use = (home / "run.yaml").exists() or _is_by_hand(home)
    return home if "corpus" in given or in_use or recipe.how_to_obtain else home / "demo"


def _check_inputs(recipe: Recipe, options: dict[str, Any], work: Path) -> None:
    present = [each for each in recipe.corpus_options if each.name in options]
    if "corpus" not in options and recipe.how_to_obtain:
        raise UsageError(f"give the corpus with --corpus DIR. {recipe.how_to_obtain}")
    if "corpus" not in options and present:
        raise UsageError(f"{present[0].flag} goes with --corpus DIR; give that too")
    for each in present:
        each.check(options[each.name])
    folders = (each.name for each in present if each.kind in ("DIR", "CORPUS"))
    work_dir.refuse_overlap(work, (p for n in folders for p in as_list(options[n]) if p.is_dir()))


def _conf(
    recipe: Recipe, options: dict[str, Any], given: Sequence[str]
) -> tuple[Conf, ModelFile | None]:
    """Return the run's conf. Paths in `options["set"]` become absolute, for later runs."""
    name = str(options.get("config", recipe.default_config))
    layers = named_layers(name)
    model = ModelFile.open(options["model"]) if "model" in options else None
    if model and "config" not in options:
        layers = [resolve(layers).plain() | model.conf.model_settings()]
    settle_conflicts(options, given, layers)
    conf = resolve([*layers, *map(set_layer, options.get("set", []))])
    if model:
        model.require_same_system(conf, options["model"])
    named = set(named_paths(conf))
    for index, assignment in enumerate(options.get("set", [])):
        key, _, value = assignment.partition("=")
        if Path(value).absolute() in named:
            options["set"][index] = f"{key}={Path(value).absolute()}"
    return conf, model


def _tell_changes(
    conf: Conf, saved: dict[str, Any], options: dict[str, Any], given: dict[str, Any]
) -> None:
    log.info("Work directory: %s", Path.cwd())
    new = {assignment.partition("=")[0] for assignment in given.get("set", ())}
    for assignment in options.get("set", ()):
        if assignment.partition("=")[0] not in new:
            log.info("As in the last run: --set %s", assignment)
    for key, value in options.items():
        if key not in ("set", BENEATH) and key not in given and key in saved:
            for item in as_list(value):
                log.info("As in the last run: --%s %s", key.replace("_", "-"), item)
    if CONF.exists() and (
        changed := differences(parse_yaml(CONF.read_bytes(), str(CONF)), conf.plain())
    ):
        log.info("Settings changed since the last run: %s", some_of(changed, 12))


def _name_kaldi_settings(recipe: Recipe, options: dict[str, Any]) -> None:
    """Say that the files in which a Kaldi user would put settings are not read."""
    remedies = {f"conf/{name}.conf": "the conf's `features`" for name in ("mfcc", "fbank", "plp")}
    remedies["conf/vad.conf"] = "the conf's `vad`"
    if "cmd" not in options:
        remedies["cmd.sh"] = "--cmd"
    for folder in {recipe.script.parent.resolve(), Path.cwd()}:
        for name, remedy in remedies.items():
            if (folder / name).exists():
                log.warning("%s is not read; %s takes its place", folder / name, remedy)


def _demo_corpus(work: Path) -> Path:
    from svkit.corpora.demo import is_demo_corpus, write_demo_corpus

    corpus = work / "corpus"
    if not is_demo_corpus(corpus):
        if corpus.exists():
            raise SvkitError(f"{corpus} is not the demo's; name it with --corpus to run on it")
        log.info("Making the demo corpus of synthetic voices in %s", corpus)
        with tempfile.TemporaryDirectory(dir=EXP) as folder:
            write_demo_corpus(Path(folder, "corpus"))
            shutil.move(Path(folder, "corpus"), corpus)
    return corpus
