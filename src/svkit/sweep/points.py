"""A sweep's points, each with the whole conf that it runs with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from svkit.config.layers import Layer, conf_layers, find_conf
from svkit.config.schema import overlay
from svkit.errors import SvkitError
from svkit.frontend.distort import refuse_snr_without_noise
from svkit.sweep.file import Sweep
from svkit.system.conf import Conf, resolve
from svkit.system.lookup import conf_folders
from svkit.system.model_file import ModelFile


@dataclass(frozen=True)
class Point:
    """One experiment. `folder` names its directory, and no other point's."""

    series: str
    setting: str
    folder: str
    conf: Conf

    @property
    def name(self) -> str:
        return _name(self.series, self.setting)


def _name(series: str, setting: str) -> str:
    return f"{series}: {setting}" if series else setting


def file_name(text: str) -> str:
    """Return `text` as a name that any file system and any shell takes."""
    return re.sub(r"[^A-Za-z0-9+.-]+", "_", text)[:80]


@contextmanager
def at_point(sweep: Sweep, name: str) -> Iterator[None]:
    """Say which point an error in the block is about."""
    try:
        yield
    except SvkitError as error:
        raise SvkitError(f"{sweep.path}, point `{name}`: {error}") from None


def plan_points(
    sweep: Sweep, base: Conf, overrides: Sequence[Layer] = (), model: Path | None = None
) -> list[Point]:
    """Return the points, series by series, or refuse the first that could not run.

    Later ones win among `base`, the sweep's `set`, `overrides`, the series and the setting.
    """
    given = ModelFile.open(model) if model else None
    points: list[Point] = []
    for series, of_series in sweep.series.items():
        for setting, of_setting in sweep.settings.items():
            name = _name(series, setting)
            with at_point(sweep, name):
                conf = _conf(sweep, base, [sweep.shared, *overrides, of_series, of_setting])
                if given and model:
                    given.require_same_system(conf, model)
            points.append(Point(series, setting, file_name(f"{len(points) + 1:03} {name}"), conf))
    if not any(point.conf.run.test_distortion.noisy for point in points):
        varied = *sweep.series.values(), *sweep.settings.values()
        refuse_snr_without_noise([base.plain(), sweep.shared, *overrides, *varied])
    return points


def _conf(sweep: Sweep, base: Conf, layers: Sequence[Layer]) -> Conf:
    if any("protocol" in layer for layer in layers):
        raise SvkitError(
            "only stage 0 reads `protocol`, and a sweep scores one set of trials; "
            "run run.sh with --set and another --work-dir for each value"
        )
    start = base.plain()
    if names := [layer["config"] for layer in layers if "config" in layer]:
        path = find_conf(str(names[-1]), conf_folders(), sweep.path.parent)
        other = resolve(conf_layers(path, conf_folders()))
        # Only the system is exchanged: every point keeps the run's tests, draws and costs.
        start |= other.model_settings() | {"seed": base.run.seed}
    # A sweep may set an SNR for all points, and a noise for only some.
    noise = ({"test_distortion": each.get("test_distortion")} for each in layers)
    start, shared = overlay(start, *noise), ("config", "test_distortion")
    return resolve(
        [start, *({k: v for k, v in each.items() if k not in shared} for each in layers)]
    )
