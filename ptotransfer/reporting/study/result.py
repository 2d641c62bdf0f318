"""What a study found, as data and as text."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml

from ptotransfer import __version__
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem
from ptotransfer.reporting import text
from ptotransfer.reporting.study.tables import Tables, where
from ptotransfer.reporting.study.words import heading, summary_table, undefined_note, verdict

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class StudyExample:
    """The rows that a study's figures show: those of its first problem and its first seed.

    Attributes:
        problem: That problem.
        description: The target's data, in a few words.
        train: The target's training rows.
        test: Its test rows.
        sources: Some sources' training rows, drawn with the target's seed if they take one.
        shown: The sources to picture one by one.
        predictions: For the first test row, from the models of the first two of those.
    """

    problem: DecisionProblem
    description: str
    train: Instances
    test: Instances
    sources: dict[str, Instances]
    shown: list[str]
    predictions: dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StudyResult:
    """What :func:`ptotransfer.study` found. Print it for the summary.

    Attributes:
        settings: The config, with its defaults filled in.
        tables: DataFrames by name, as in the study's CSV files. Start with ``"summary"``.
        failures: Why each failed job failed. The tables leave those jobs out.
        computed: How many jobs were run.
        reused: How many were found in the store.
    """

    settings: dict[str, Any]
    tables: Tables
    failures: dict[str, str]
    computed: int
    reused: int
    example: StudyExample

    @property
    def verdict(self) -> str:
        """The study in a few sentences."""
        return verdict(self.tables)

    def to_dict(self) -> dict[str, Any]:
        """The settings, any failures and the tables as plain data."""
        return {
            "format": FORMAT,
            "version": __version__,
            "study": self.settings,
            "failures": self.failures,
            **{name: table.to_dict("records") for name, table in self.tables.items()},
        }

    def __str__(self) -> str:
        outcome, parts = self.settings["outcome"], []
        summary = where(self.tables["summary"], outcome=outcome)
        for problem, part in summary.groupby("problem", sort=False):
            parts += [text.cell(heading(problem, outcome, self.tables))]
            parts += [text.table(*summary_table(part, self.tables))]
            if note := undefined_note(part, len(self.settings["seeds"])):
                parts.append(text.paragraph(note))
        return "\n\n".join([*parts, text.paragraph(self.verdict)])


def config_text(settings: dict[str, Any]) -> str:
    """A study's settings as the YAML that repeats it."""
    return str(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
