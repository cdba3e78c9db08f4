"""Part of stage 6: a model adapted to unlabelled recordings, with the conf that applies it."""

from collections.abc import Callable
from pathlib import Path

from svkit.config.layers import dump_yaml
from svkit.data.corpus import list_recordings
from svkit.io.atomic import write_text
from svkit.run.cache import Request
from svkit.run.context import Context
from svkit.run.digests import file_digest
from svkit.run.messages import Remarks
from svkit.run.out_dir import run_step
from svkit.steps.extraction import source_state
from svkit.system.model_file import ModelFile


def adapt(
    context: Context,
    model: Path,
    recordings: Path,
    out: Path,
    adapt_model: Callable[[Path, Path, Path], object],
) -> None:
    """Write `model.svkit` and `conf.yaml` into `out`; `adapt_model` is that of `svkit adapt`."""
    ModelFile.open(model)  # A missing model is named before anything else.
    sources = (each.source for each in list_recordings(recordings).utterances)
    inputs = [file_digest(model), [source_state(source) for source in sources if source]]

    def build(directory: Path) -> None:
        adapt_model(model, recordings, directory / "model.svkit")
        settings = ModelFile.open(directory / "model.svkit").conf.model_settings()
        if settings["calibration"]["method"] == "none":  # The run may calibrate it afterwards.
            del settings["calibration"]
        write_text(directory / "conf.yaml", dump_yaml(context.conf.plain() | settings))

    run_step(
        context,
        Request("adapt", "the adapted model", context.conf.plain(), inputs),
        out,
        build,
        Remarks(),
    )
