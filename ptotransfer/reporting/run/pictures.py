"""Every picture of a run, drawn once for W&B and for the log's folder."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ptotransfer.files import atomic_path
from ptotransfer.monitoring.measurement import Measurement
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.reporting.run.decisions import draw_decisions
from ptotransfer.reporting.run.pairs import draw_pairs
from ptotransfer.reporting.run.targets import Results, draw_curves, draw_targets
from ptotransfer.reporting.style import render

MOST_TARGETS = 8
"""How many targets get a curve and pictures of their own: as many as there are colours."""

_MOST_BARS = 40
_LONGEST_FILE_NAME = 200


class Picture(NamedTuple):
    """A PNG of one kind: of all targets, or of the one that is named."""

    kind: str
    target: str | None
    png: bytes


def draw_pictures(
    measurements: Mapping[str, Measurement],
    history: Mapping[int, Results],
    problem: DecisionProblem,
) -> Iterator[Picture]:
    """The pictures for the latest ``measurements``, whose figures end ``history``."""
    yield Picture("targets", None, render(draw_targets(list(history.values())[-1][:_MOST_BARS])))
    if len(history) > 1:
        shown = {step: results[:MOST_TARGETS] for step, results in history.items()}
        yield Picture("curves", None, render(draw_curves(shown)))
    for name, measured in list(measurements.items())[:MOST_TARGETS]:
        if measured.decisions is not None:
            yield Picture("decisions", name, render(draw_decisions(name, measured, problem)))
        if measured.pairs:
            yield Picture("pairs", name, render(draw_pairs(name, measured, problem)))


def save_picture(picture: Picture, folder: Path, prefix: str) -> None:
    """Write ``KIND.png`` or ``KIND-TARGET.png``, with whatever a file name cannot hold escaped."""
    name = prefix + picture.kind + ("" if picture.target is None else f"-{picture.target}")
    safe = "".join(char if char.isalnum() else quote(char, safe=" ") for char in name)
    with atomic_path(folder / f"{safe[:_LONGEST_FILE_NAME]}.png") as partial:
        partial.write_bytes(picture.png)
