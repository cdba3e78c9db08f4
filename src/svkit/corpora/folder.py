"""Stage 0: from the corpora and the user's lists to the data directories and trials."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from svkit.corpora.demo import is_demo_corpus
from svkit.corpora.options import as_list
from svkit.corpora.published import PublishedCorpus
from svkit.data.corpus import Corpus, Labels, load_corpus
from svkit.data.datadir import Utterance
from svkit.data.generate import (
    Models,
    choose_evaluation_speakers,
    generate_protocol,
    sample_training,
)
from svkit.data.handover import Notes, write_handover
from svkit.data.leaks import keep_apart, renamed, shared_names
from svkit.data.names import Names, label_warnings, read_enrolment, read_protocol
from svkit.data.options import ProtocolOptions
from svkit.data.pooling import pooled
from svkit.data.protocol import Protocol
from svkit.errors import SvkitError, some_of
from svkit.warning_codes import add_prefix, create_warning

log = logging.getLogger(__name__)


def prepare_folder(
    out: Path,
    *,
    corpus: Path | PublishedCorpus,
    train_corpus: Path | Sequence[Path] | None = None,
    trials: Path | Sequence[Path] | None = None,
    enrol: Path | None = None,
    dev_corpus: Path | None = None,
    dev_trials: Path | None = None,
    labels: Labels | None = None,
    need_train: bool = True,
    options: ProtocolOptions | None = None,
    seed: int = 0,
) -> Notes:
    """Write the data sets and trials into `out`, and return the notes, which are not logged.

    What is not given comes from a `PublishedCorpus`, or else from the speakers of `corpus` that
    nothing else uses: development trials without a corpus of their own, generated trials, and
    training data if `need_train`.
    """
    options, labels = options or ProtocolOptions(), labels or Labels()
    lists = _named(as_list(trials))
    if isinstance(corpus, PublishedCorpus):
        published, where = (
            corpus.without_protocol() if lists or enrol else corpus,
            corpus.corpus.root,
        )
    else:
        published, where = PublishedCorpus(load_corpus(corpus, labels)), corpus.resolve()
    main = published.corpus
    train_paths = list(dict.fromkeys(path.resolve() for path in as_list(train_corpus)))
    corpora = {where: main}
    for path in (*train_paths, *([dev_corpus.resolve()] if dev_corpus else [])):
        if path not in corpora:
            corpora[path] = load_corpus(path, replace(labels, only_if_needed=True))
    _check_kinds(corpora, train_paths)
    names = cache(lambda: Names(main))
    models = read_enrolment(enrol, names()) if enrol else None
    warnings = list(published.warnings)

    dev, dev_source = published.dev, corpora[dev_corpus.resolve()] if dev_corpus else main
    said: list[str] = []
    if dev_trials:
        own = (names(), models) if dev_source is main else (Names(dev_source), None)
        dev = _development(dev_trials, *own)
        said = label_warnings(dev)
    elif dev_corpus:
        dev, said = generate_protocol(dev_source.utterances, options, seed, what="development")
    warnings += [add_prefix("Development trials: ", text) for text in said]
    reserved = dev.speakers() if dev and dev_trials and dev_source is main else set()
    free = [item for item in main.utterances if item.speaker not in reserved]

    split = need_train and not train_paths and not published.leaves_no_training
    evaluations = {name: read_protocol(path, names(), models) for name, path in lists.items()}
    for name, protocol in evaluations.items():
        warnings += [add_prefix(name and f"{name}: ", text) for text in label_warnings(protocol)]
    if not evaluations and published.evaluation:
        evaluations = {"": published.evaluation, **published.further}
    held = {speaker for protocol in evaluations.values() for speaker in protocol.speakers()}
    if not evaluations:
        models = {m: own for m, own in (models or {}).items() if own[0].speaker not in reserved}
        held = _held_out(where, free, models, options.train_share if split else None, seed)
        enrolled = {item.key for items in models.values() for item in items}
        tests = [item for item in free if item.speaker in held and item.key not in enrolled]
        evaluations[""], said = generate_protocol(tests, options, seed, models)
        warnings += said

    backgrounds = {path: corpora[path].utterances for path in train_paths}
    shares = split and published.shares_speakers
    if split:
        taken = set() if shares else held | reserved
        pool = free if published.train is None else published.train
        backgrounds[where] = [item for item in pool if item.speaker not in taken]
        if not backgrounds[where]:
            raise SvkitError(
                f"the trials use every speaker of {where}, which leaves none to train on; "
                "give other speakers with --train-corpus"
            )
    elif train_paths and published.extra_train:
        backgrounds = {where: list(published.extra_train)} | backgrounds
    evaluated = list(
        {u.key: u for each in evaluations.values() for u in each.utterances()}.values()
    )
    policy = options.shared_speakers
    for path, items in backgrounds.items() if not shares else ():
        changes, said = keep_apart(items, evaluated, policy, "training", path == where)
        backgrounds[path] = renamed(items, changes)
        warnings += said
    train = pooled(list(backgrounds.values()))
    if backgrounds and not train:
        raise SvkitError(f"every speaker of {train_paths[0]} is evaluated; train on other speakers")
    if len(train) > (limit := options.max_train_recordings or len(train)):
        warnings.append(create_warning("sampled_training", sampled=limit, total=len(train)))
        train = sample_training(train, limit, seed)
    if dev:
        dev, said = _dev_apart(dev, evaluated, train, policy, dev_source is main)
        warnings += said

    excluded = [entry for loaded in corpora.values() for entry in loaded.excluded]
    generated = not (lists or published.is_listed)
    notes = Notes(generated, is_demo_corpus(where), policy == "allow" or shares, warnings, excluded)
    _describe(train, dev, evaluations)
    write_handover(
        out,
        train=train,
        evaluation=evaluations.pop(""),
        further=evaluations,
        dev=dev,
        conditions=published.conditions,
        notes=notes,
    )
    return notes


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """Return trial lists by name: "" for the first, and `hard` for a later `trials-hard.txt`."""
    lists: dict[str, Path] = {}
    for number, path in enumerate(dict.fromkeys(paths), 1):
        words = [word for word in re.findall("[a-z0-9]+", path.stem.lower()) if word != "trials"]
        name = "_".join(words)
        if name in ("dev", *lists) or re.fullmatch(r"list\d+", name):
            name = f"list{number}"
        lists[name if lists else ""] = path
    return lists


def _check_kinds(corpora: Mapping[Path, Corpus], train_paths: Sequence[Path]) -> None:
    """Refuse corpora whose features would come from different programs."""
    for what, field, paths in (
        ("audio", "source", corpora),
        ("its own features", "feats", corpora),
        ("its own vad.scp", "vad", train_paths),
    ):
        has = {any(getattr(u, field) for u in corpora[path].utterances): path for path in paths}
        if len(has) > 1:
            raise SvkitError(
                f"{has[True]} has {what} and {has[False]} has not, so nothing shows that their "
                "features would match; give both the same files (wav.scp, feats.scp, vad.scp)"
            )


def _development(path: Path, names: Names, models: Models | None) -> Protocol:
    dev = read_protocol(path, names, models)
    if dev.trials.target is None or dev.trials.target.all() or not dev.trials.target.any():
        raise SvkitError(f"{path} needs both target and non-target trials to calibrate on")
    return dev


def _dev_apart(
    dev: Protocol,
    evaluated: Sequence[Utterance],
    train: Sequence[Utterance],
    policy: str,
    same_corpus: bool,
) -> tuple[Protocol, list[str]]:
    """Return the development set after the check for evaluation speakers, and warnings."""
    utterances = list(dev.utterances())
    changes, warnings = keep_apart(utterances, evaluated, policy, "development", same_corpus)
    if both := shared_names(utterances, train):
        text = (
            f"Development speakers' names also occur in training ({some_of(both)}). If they "
            "are the same people, the calibration is overconfident."
        )
        warnings.append(create_warning("shared_dev_speakers", text, speakers=len(both)))
    models = [renamed(model, changes) for model in dev.models]
    return replace(dev, models=models, tests=renamed(dev.tests, changes)), warnings


def _held_out(
    corpus: Path, free: Sequence[Utterance], models: Models, train_share: float | None, seed: int
) -> set[str]:
    """Return the speakers among whom trials are generated: all, if none is needed for training."""
    speakers = {item.speaker for item in free}
    if train_share is None:
        return speakers
    if models:
        return {item.speaker for items in models.values() for item in items}
    if len(speakers) < 3:
        raise SvkitError(
            f"{corpus} has {len(speakers)} speaker{'s' * (len(speakers) != 1)} to use "
            f"({some_of(sorted(speakers))}), but it takes two to evaluate and another to train "
            "on; add speakers, or give --train-corpus. Each folder directly inside a corpus is "
            "one speaker, unless --speaker-pattern finds them in the files' names"
        )
    return choose_evaluation_speakers(free, train_share, seed)


def _describe(
    train: Sequence[Utterance], dev: Protocol | None, evaluations: Mapping[str, Protocol]
) -> None:
    if train:
        count = f"{len({item.speaker for item in train}):,}"
        log.info("Training: %s recordings of %s speakers", f"{len(train):,}", count)
    titled = {f"Evaluation {name}".strip(): protocol for name, protocol in evaluations.items()}
    for title, protocol in {"Development": dev, **titled}.items():
        if protocol:
            target = protocol.trials.target
            labels = "unlabelled" if target is None else f"{target.sum():,} targets"
            size, count = f"{len(protocol.trials):,}", f"{len(protocol.speakers()):,}"
            log.info("%s: %s trials (%s) of %s speakers", title, size, labels, count)
