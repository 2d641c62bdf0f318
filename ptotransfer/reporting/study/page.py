"""The study's report: one page that loads nothing."""

from collections.abc import Sequence

from ptotransfer.reporting.page import Page
from ptotransfer.reporting.study.gallery import TITLES, StudyFigure
from ptotransfer.reporting.study.result import StudyResult, config_text
from ptotransfer.reporting.study.tables import where
from ptotransfer.reporting.study.words import OUTCOMES, heading, summary_table, undefined_note
from ptotransfer.reporting.text import cell, number

_READING = (
    "R² and Spearman compare each source's score with the regret of its trained model on the "
    "target's test rows. Spearman is positive when nearer sources do better. Regret is that of the "
    "source with the least score, in the objective's units. Each figure is a mean over seeds, "
    "beside its 95% interval where there are several.",
    "Weights tuned on the outcome, as the paper's are, flatter a distance: nobody with a new "
    "target knows those regrets. Weights tuned on other seeds, the default weights and the rules "
    "have not seen them. Validation has not either, but needs a model for every source.",
)
_BOUND_COLUMNS = {
    "source": "source",
    "regret": "true regret",
    "bound": "bound",
    "reference_source": "reference in source",
    "reference_target": "reference in target",
    "lipschitz": "k₁ L φ",
    "features": "features",
    "labels": "labels",
    "decisions": "decisions",
}


def make_report(result: StudyResult, pictures: Sequence[StudyFigure]) -> Page:
    """The tables and figures, with what a reader needs to judge them."""
    settings, tables = result.settings, result.tables
    page = Page(f"Study: {settings['name']}")
    page.paragraph(_scope(result))
    page.verdict(result.verdict)
    if failures := result.failures:
        page.heading("Failed jobs")
        page.paragraph("The figures below leave out what these jobs would have given.")
        page.bullets(cell(f"{name}: {failure}") for name, failure in failures.items())
    summary, *others = pictures
    page.heading(TITLES[summary.name])
    page.figure(summary.drawn, summary.caption)
    for text in _READING:
        page.paragraph(text)
    for (problem, outcome), part in tables["summary"].groupby(["problem", "outcome"], sort=False):
        page.heading(heading(problem, outcome, tables), 3)
        page.table(*summary_table(part, tables))
        if note := undefined_note(part, len(settings["seeds"])):
            page.paragraph(note)
    for name, drawn, caption in others:
        page.heading(TITLES[name])
        page.figure(drawn, caption)
    if "bounds" in tables:
        _add_bounds(page, result)
    _add_sources(page, result)
    page.heading("Settings")
    page.code(config_text(settings))
    return page


def _scope(result: StudyResult) -> str:
    seeds, example = result.settings["seeds"], result.example
    listed = f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(map(str, seeds))}"
    return (
        f"{result.settings['description']} {result.tables['runs'].source.nunique():,} sources, "
        f"{listed}. The target ({example.description}) has {len(example.train):,} rows to learn "
        f"from and {len(example.test):,} to test on."
    ).strip()


def _add_bounds(page: Page, result: StudyResult) -> None:
    bounds, seed = result.tables["bounds"], result.settings["seeds"][0]
    constants = ", ".join(f"{name} = {value:g}" for name, value in result.settings["bound"].items())
    page.heading("The adaptation bound")
    page.paragraph(
        f"Theorem 4.4, with 2k₂ on the label term and {constants}. The model is the source's, the "
        "reference is the one trained on the target, and regret is on the target's training rows. "
        f"The bound is at least the true regret in {(bounds.bound >= bounds.regret).sum():,} of "
        f"{len(bounds):,} cases, and the constants cover the coupled rows in "
        f"{bounds.assumption_holds.sum():,}. The median bound is {number(bounds.bound.median())}, "
        f"and the median regret {number(bounds.regret.median())}. Seed {seed}, term by term:"
    )
    shown = where(bounds, problem=result.tables["summary"].problem[0], seed=seed)
    page.table(shown[list(_BOUND_COLUMNS)].to_numpy(), list(_BOUND_COLUMNS.values()))


def _add_sources(page: Page, result: StudyResult) -> None:
    summary, seed = result.tables["summary"], result.settings["seeds"][0]
    runs = where(result.tables["runs"], problem=summary.problem[0], seed=seed)
    columns = {"source": "source", "distance": "distance", "rule_auto": "default rule"}
    for outcome in summary.outcome.unique():
        columns[f"{outcome}_regret"] = f"regret, {OUTCOMES[outcome]}"
        columns[f"{outcome}_transferability"] = "transferability"
    page.heading(f"The sources under seed {seed}")
    page.paragraph(
        f"The target's own model has a regret of {number(runs.target_regret.iloc[0])}. "
        "Transferability is the share of that which a source's model saves. It is undefined (–) "
        "where that regret is 0."
    )
    page.table(runs[list(columns)].to_numpy(), list(columns.values()))
