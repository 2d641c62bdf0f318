"""The study's report: one page that loads nothing."""

from collections.abc import Sequence

import yaml

from ptotransfer.experiments.study.domains import load_target
from ptotransfer.experiments.study.figures import where
from ptotransfer.experiments.study.gallery import TITLES, Picture
from ptotransfer.experiments.study.plan import Study
from ptotransfer.experiments.study.tables import Tables
from ptotransfer.experiments.study.words import (
    OUTCOMES,
    heading,
    summary_table,
    two_places,
    undefined_note,
)
from ptotransfer.reporting.page import Page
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


def make_report(study: Study, tables: Tables, pictures: Sequence[Picture]) -> Page:
    """The tables and figures, with what a reader needs to judge them."""
    config = study.config
    page = Page(f"Study: {config.name}")
    page.paragraph(_scope(study))
    page.verdict(verdict(study, tables))
    if failures := study.outcome.failures:
        page.heading("Failed jobs")
        page.paragraph("The figures below leave out what these jobs would have given.")
        page.bullets(cell(f"{name}: {failure.message}") for name, failure in failures.items())
    summary, *others = pictures
    page.heading(TITLES[summary.name])
    page.figure(summary.drawn, summary.caption)
    for text in _READING:
        page.paragraph(text)
    for (problem, outcome), part in tables["summary"].groupby(["problem", "outcome"], sort=False):
        page.heading(heading(problem, outcome, tables), 3)
        page.table(*summary_table(part, tables))
        if note := undefined_note(part, len(config.seeds)):
            page.paragraph(note)
    for name, drawn, caption in others:
        page.heading(TITLES[name])
        page.figure(drawn, caption)
    if "bounds" in tables:
        _add_bounds(page, study, tables)
    _add_sources(page, study, tables)
    page.heading("Settings")
    page.code(config_text(study))
    return page


def verdict(study: Study, tables: Tables) -> str:
    """The study in a few sentences for each outcome that sets the sources apart."""
    config, sentences = study.config, []
    for outcome in config.outcomes:
        case = {"problem": next(iter(config.problems)), "outcome": outcome}
        part = where(tables["summary"], **case)
        r2 = part.set_index("method").r2.map(two_places)
        if outcome == config.outcome or part.r2_seeds.max() == len(config.seeds):
            sentences.append(
                f"Against target regret {OUTCOMES[outcome]}, the distance with tuned weights has "
                f"R² {r2['tuned_without_decisions']} without decisions and {r2['tuned']} with "
                f"them. With nothing tuned, it has {r2['default']}, and the default rule "
                f"{r2['rule_auto']}."
            )
            if backwards := (where(tables["seeds"], **case, method="tuned").spearman < 0).sum():
                sentences.append(
                    f"R² has no sign: on {backwards} of {len(config.seeds)} seeds, the tuned "
                    "distance with decisions puts the worse sources nearer."
                )
    return " ".join(sentences)


def config_text(study: Study) -> str:
    """The config that repeats the study."""
    return str(yaml.safe_dump(study.config.to_dict(), sort_keys=False, allow_unicode=True))


def _scope(study: Study) -> str:
    config = study.config
    target = load_target(config, config.seeds[0])
    seeds = f"{'seeds' if len(config.seeds) > 1 else 'seed'} {', '.join(map(str, config.seeds))}"
    return (
        f"{config.description} {len(config.source_specs):,} sources, {seeds}. The target "
        f"({target.description}) has {len(target.train):,} rows to learn from and "
        f"{len(target.test or ()):,} to test on."
    ).strip()


def _add_bounds(page: Page, study: Study, tables: Tables) -> None:
    bounds, seed = tables["bounds"], study.config.seeds[0]
    constants = ", ".join(
        f"{name} = {value:g}" for name, value in (study.config.bound or {}).items()
    )
    page.heading("The adaptation bound")
    page.paragraph(
        f"Theorem 4.4, with 2k₂ on the label term and {constants}. The model is the source's, the "
        "reference is the one trained on the target, and regret is on the target's training rows. "
        f"The bound is at least the true regret in {(bounds.bound >= bounds.regret).sum():,} of "
        f"{len(bounds):,} cases, and the constants cover the coupled rows in "
        f"{bounds.assumption_holds.sum():,}. The median bound is {number(bounds.bound.median())}, "
        f"and the median regret {number(bounds.regret.median())}. Seed {seed}, term by term:"
    )
    shown = where(bounds, problem=next(iter(study.config.problems)), seed=seed)
    page.table(shown[list(_BOUND_COLUMNS)].to_numpy(), list(_BOUND_COLUMNS.values()))


def _add_sources(page: Page, study: Study, tables: Tables) -> None:
    config = study.config
    runs = where(tables["runs"], problem=next(iter(config.problems)), seed=config.seeds[0])
    columns = {"source": "source", "distance": "distance", "rule_auto": "default rule"}
    for outcome in config.outcomes:
        columns[f"{outcome}_regret"] = f"regret, {OUTCOMES[outcome]}"
        columns[f"{outcome}_transferability"] = "transferability"
    page.heading(f"The sources under seed {config.seeds[0]}")
    page.paragraph(
        f"The target's own model has a regret of {number(runs.target_regret.iloc[0])}. "
        "Transferability is the share of that which a source's model saves. It is undefined (–) "
        "where that regret is 0."
    )
    page.table(runs[list(columns)].to_numpy(), list(columns.values()))
