"""What the steps of a recipe share."""

import argparse
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from svkit.cli._options import conf_from
from svkit.config.layers import set_layer
from svkit.config.schema import Phase, differences
from svkit.errors import some_of
from svkit.run.context import Context, Runtime
from svkit.run.digests import file_digest
from svkit.run.out_dir import Record
from svkit.run.script import environment
from svkit.run.work_dir import CONF, end_with_run
from svkit.system.conf import Conf, resolve
from svkit.system.lookup import load_conf

log = logging.getLogger(__name__)


@contextmanager
def step_context(
    args: argparse.Namespace, name: str, *inputs: Path | None, settled: Sequence[Phase] = ()
) -> Iterator[Context]:
    """Yield a step's context. Without `--config`, its conf is that of the first input with one.

    The family's settings for the `settled` phases are those of that input in any case, since the
    work that reads them is done.
    """
    end_with_run()
    record = next(filter(None, (Record.read(path) for path in inputs if path)), None)
    if record and not args.config:
        conf = resolve([record.conf, *map(set_layer, args.set)])
    elif args.config == str(CONF) and not args.set:
        conf = _run_conf(CONF.absolute(), file_digest(CONF))
    else:
        conf = conf_from(args)
    options = {"device": args.device, "threads": args.threads}
    with (
        Runtime.entered() as runtime,
        runtime.logging_for(name),
        environment({key: value for key, value in options.items() if value}),
    ):
        if settled and inputs[0] and (first := Record.read(inputs[0])):
            asked, conf = conf, conf.with_phases_of(first.resolved(), settled)
            if changed := differences(asked.plain(), conf.plain()):
                log.warning(
                    "The settings that %s was made with apply (%s)", inputs[0], some_of(changed)
                )
        jobs = runtime.jobs(args.cmd, args.nj)
        yield Context(conf, jobs, runtime.cache, args.allow_commands, args.skip_unusable)


@lru_cache(maxsize=1)  # Every step of a run names it.
def _run_conf(path: Path, _digest: str | None) -> Conf:
    return load_conf(str(path))
