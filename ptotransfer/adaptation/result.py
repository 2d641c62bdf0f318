"""What `transfer` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ptotransfer.adaptation.bundle import Bundle
from ptotransfer.adaptation.report import Check, Report
from ptotransfer.adaptation.selection import Selection
from ptotransfer.reporting import transfer as wording
from ptotransfer.reporting.columns import column_uses


@dataclass(frozen=True, eq=False)
class Transfer:
    """The models that :func:`transfer` chose, and the comparison behind each choice.

    Attributes:
        bundle: Decides for every target.
        reports: Each target's report.
        failures: Why there is no model, for each target that has none.
        scale_labels: Whether each domain's labels were divided by their mean.
    """

    bundle: Bundle
    reports: dict[str, Report]
    failures: dict[str, str]
    scale_labels: bool = field(repr=False)

    @property
    def report(self) -> Report:
        """The first target's report, which the properties below repeat."""
        return self.reports[self.bundle.target]

    @property
    def helps(self) -> str:
        """``"yes"``, ``"unclear"`` or ``"no"``."""
        return self.report.helps

    @property
    def verdict(self) -> str:
        """The same in a sentence or two."""
        return self.report.verdict

    @property
    def selection(self) -> Selection | None:
        """Every strategy's model and cross-validated costs, unless there are under four rows."""
        return self.report.selection

    @property
    def check(self) -> Check:
        """Every strategy's costs on the latest rows."""
        return self.report.check

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was left out, and advice."""
        return self.report.notes

    def to_dict(self) -> dict[str, Any]:
        """The first target's report as plain data, with every target's under ``"targets"``."""
        targets = [report.to_dict() for report in self.reports.values()]
        columns = column_uses(self.bundle.encoding, scale_labels=self.scale_labels)
        return targets[0] | {"columns": columns, "targets": targets, "failures": self.failures}

    def save_report(self, path: str | Path) -> None:
        """Write one HTML page, with each target's held-out orders drawn against its demand."""
        from ptotransfer.reporting.transfer_page import transfer_page  # loads matplotlib

        transfer_page(self).save(path)

    def __str__(self) -> str:
        return wording.describe_all(self)
