"""Which figures a study has, in the paper's order, each with its caption."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from ptotransfer.reporting.study import figures, shifts
from ptotransfer.reporting.study.result import StudyResult
from ptotransfer.reporting.study.tables import FIXED_WEIGHTS, distances_at, where

TITLES = {
    "summary": "What foretells transfer",
    "1-example": "1. Why decisions matter",
    "2-weights": "2. The weights",
    "3-transfer": "3. Distance against transfer",
    "4-disparity": "4. Labels against decisions",
    "5-problems": "5. One shift, several problems",
    "6-shifts": "6. The shifts",
    "7-target-rows": "7. How many target rows it takes",
}
"""Each figure's heading, by the name of its file."""

_REDRAWN = "In this figure, a source that takes a seed has the target's, to show the shift alone."


class StudyFigure(NamedTuple):
    """One figure of a study."""

    name: str
    drawn: Figure
    caption: str


def draw_all(result: StudyResult) -> Iterator[StudyFigure]:
    """The figures that apply. Those of one case show the first problem and the first seed."""
    tables, example, seed = result.tables, result.example, result.settings["seeds"][0]
    problem, sources, summary = example.problem, example.sources, tables["summary"]
    called, headline = summary.problem[0], result.settings["outcome"]
    fits = where(tables["weightings"], problem=called).dropna()
    outcomes = [o for o in summary.outcome.unique() if o == headline or o in set(fits.outcome)]

    yield StudyFigure(
        "summary",
        figures.draw_summary(tables, called, headline),
        "A bar is the mean over seeds. Only the rows tuned on the outcome have seen the regrets "
        "that they explain.",
    )
    if shifts.has_curves(problem, example.train) and len(example.predictions) == 2:
        runs = where(tables["runs"], problem=called, seed=seed)
        plain, aware = (distances_at(tables, called, seed, w) for w in FIXED_WEIGHTS.values())
        bars = {
            "Distance\nwithout decisions": plain,
            "Distance\nwith decisions": aware,
            "Mean regret\nin the target": runs.zero_shot_regret.to_numpy(),
        }
        rows = [list(runs.source).index(name) for name in example.predictions]
        row, values = example.test.take(slice(1)), {k: v[rows] for k, v in bars.items()}
        yield StudyFigure(
            "1-example",
            shifts.draw_example(problem, row, example.predictions, values),
            f"The models of two sources choose for the target (seed {seed}, fixed weights). A "
            "useful distance is smaller for the source whose model has less regret.",
        )
    yield StudyFigure(
        "2-weights",
        figures.draw_triangles(tables, called, outcomes),
        "Mean R² over seeds for each of the 91 weightings. A corner gives all the weight to its "
        "term, so the left edge ignores decisions.",
    )
    yield StudyFigure(
        "3-transfer",
        figures.draw_scatters(tables, called, seed, outcomes),
        f"A point is a source (seed {seed}), and weights are for features, labels and decisions. "
        "The paper's transferability is a straight-line function of this regret: R² is the same.",
    )
    # The sources here may share the target's training rows, but never its test rows.
    yield StudyFigure(
        "4-disparity",
        shifts.draw_disparities(problem, sources, example.test),
        f"A point pairs one of {shifts.PAIRED_ROWS} target rows with one of as many from each of "
        f"{len(sources)} sources (seed {seed}, unscaled). The weaker the correlation, the more the "
        f"decision term says that the label term does not. {_REDRAWN}",
    )
    if summary.problem.nunique() > 1:
        yield StudyFigure(
            "5-problems",
            figures.draw_problems(tables, seed, outcomes),
            f"The same sources under each problem (seed {seed}). Without decisions a source has "
            "one distance, whatever the problem.",
        )
    yield StudyFigure(
        "6-shifts",
        shifts.draw_shifts(problem, sources, example.train, example.shown),
        f"How some sources differ from the target (seed {seed}). {_REDRAWN}",
    )
    if "target_rows" in tables:
        yield StudyFigure(
            "7-target-rows",
            figures.draw_target_rows(tables, outcomes),
            "The scores see only some of the target's rows, and the regrets stay as they are. "
            "Lines are means over seeds, and bands their 95% intervals.",
        )
