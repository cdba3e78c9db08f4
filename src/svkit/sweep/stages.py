"""Running the recipe's own stages 1 to 6 for one point of a sweep."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from svkit.config.layers import dump_yaml
from svkit.errors import SvkitError
from svkit.io.atomic import write_text
from svkit.run.cache import CACHE, SCRATCH
from svkit.run.context import Runtime
from svkit.run.script import INTERRUPTED, environment, run_script
from svkit.run.work_dir import CONF, DATA, RECIPE
from svkit.steps.data_dir import given_tables
from svkit.steps.scores import ScoreDir
from svkit.system.conf import Conf
from svkit.tree import TREE

_SETS = ("train", "cohort", "enrol", "test", "dev_enrol", "dev_test")
_LISTS = ("trials", "dev_trials", "trial2cond", "protocol.json")


@dataclass(frozen=True)
class Stages:
    """A recipe, and the data that it runs on."""

    script: Path
    data: dict[Path, bytes]
    """The files that stage 0 handed over."""
    options: dict[str, object]
    """Those of `run.sh` that reach the steps, such as `nj`."""
    call: Callable[[list[str]], int]

    @classmethod
    def of_last_run(
        cls, data: Path, options: dict[str, object], call: Callable[[list[str]], int]
    ) -> Stages:
        """Return the recipe that last ran in this directory, or else the shared one."""
        for name in ("enrol/utt2spk", "test/utt2spk", "trials"):
            if not (data / name).is_file():
                raise SvkitError(
                    f"there is no {(data / name).absolute()}; give the directory that stage 0 "
                    "fills, which is `data` in the work directory"
                )
        script = Path(os.environ.get("SVKIT_ROOT", TREE), "run.sh")
        if RECIPE.exists():
            named = os.fsdecode(RECIPE.read_bytes()).splitlines()
            script = next(filter(Path.is_file, map(Path, named)), None) or Path(named[-1])
        if not script.is_file():
            raise SvkitError(f"{script}, the recipe of the last run here, is gone; run it again")
        files = {Path(n): (data / n).read_bytes() for n in _LISTS if (data / n).exists()}
        for name in filter(lambda name: (data / name / "utt2spk").is_file(), _SETS):
            tables = given_tables(data / name).items()
            files |= {Path(name, n): text.encode("utf-8", "surrogateescape") for n, text in tables}
        return cls(script.absolute(), files, options, call)

    @contextmanager
    def run(self, conf: Conf) -> Iterator[ScoreDir]:
        """Yield stage 6's out-dir in a work directory of its own, which shares the cache."""
        with Runtime.entered() as runtime:
            runtime.cache.root.mkdir(parents=True, exist_ok=True)
            work = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=runtime.cache.root))
            write_text(work / CONF, dump_yaml(conf.plain()))
            (work / CACHE).symlink_to(runtime.cache.root)
            for name, content in self.data.items():
                (work / DATA / name).parent.mkdir(parents=True, exist_ok=True)
                (work / DATA / name).write_bytes(content)
            variables = self.options | {
                "recipe": self.script.parent,
                "config": work / CONF,
                "families": conf.families,
                "adapt_corpus": None,
                "first_stage": None,
                "last_stage": 6,
                "data_by_hand": True,
                "in_sweep": True,
            }
            with chdir(work), environment(variables):
                status = run_script(self.script, [], self.call)
            if status in INTERRUPTED:
                raise KeyboardInterrupt
            if status:  # The directory stays until the next run, for its logs.
                raise SvkitError("its stages failed, for the reason above")
            yield ScoreDir.open(work / "exp/final", "calibrate")
            shutil.rmtree(work)
            runtime.cache.drop_idle_scratch()
