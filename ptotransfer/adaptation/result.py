"""What `transfer` found, as data and in words."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from ptotransfer.adaptation.bundle import Bundle
from ptotransfer.adaptation.selection import FOLDS, Selection, clearly_less
from ptotransfer.adaptation.strategies import ALONE, DESCRIPTIONS
from ptotransfer.reporting import text
from ptotransfer.reporting.columns import column_uses, describe_columns

_SOURCES_NAMED = 5


class Check(NamedTuple):
    """Each strategy's cost on the last fold, with even the encoding fitted before it.

    ``start`` is the fold's first date, or ``None`` if its rows were drawn at random.
    """

    costs: dict[str, np.ndarray]
    start: str | None


@dataclass(frozen=True, eq=False)
class Transfer:
    """The model that :func:`transfer` chose, and the comparison behind the choice.

    Attributes:
        bundle: The chosen model, trained on all the target's rows.
        selection: Every strategy's model and its cross-validated costs.
        check: Every strategy's costs on the target's latest rows.
        scale_labels: Whether each domain's labels were divided by their mean.
        notes: Sentences on what was left out.
    """

    bundle: Bundle
    selection: Selection = field(repr=False)
    check: Check = field(repr=False)
    scale_labels: bool = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def helps(self) -> Literal["yes", "unclear", "no"]:
        """Whether the chosen model beats the target alone by more than chance, or not at all."""
        pair = (self.bundle.strategy, ALONE)
        chosen, alone = (self.selection.costs[name] for name in pair)
        chosen_later, alone_later = (self.check.costs[name].mean() for name in pair)
        errors = stdtrit(len(chosen) - 1, 0.975)
        if clearly_less(chosen, alone, errors) and chosen_later <= alone_later:
            return "yes"
        return "unclear" if chosen.mean() < alone.mean() else "no"

    @property
    def verdict(self) -> str:
        """A sentence or two on whether transfer helps."""
        name, costs = self.bundle.strategy, self.selection.costs
        if name == ALONE:
            return "Transfer does not help here: the target's own rows give the best model."
        measured = (
            f"in cross-validation, the chosen model {_against_alone(costs, name)}. "
            f"On the {self._checked_rows} it {_against_alone(self.check.costs, name)}."
        )
        return {
            "yes": f"Transfer helps: {measured}",
            "unclear": f"Transfer may help: {measured} The saving could be chance.",
            "no": f"Transfer does not help here: {measured} The rows cannot tell the two apart, "
            "and the chosen one has seen more kinds of row, so it is kept.",
        }[self.helps]

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain data."""
        selection, scores = self.selection, self.selection.evidence.scores
        validation = dict(zip(scores.sources, selection.evidence.validation.tolist(), strict=True))
        return {
            "target": self.bundle.target,
            "chosen": self.bundle.strategy,
            "sources": self.bundle.sources,
            "helps": self.helps,
            "verdict": self.verdict,
            "rows": len(selection.evidence.target),
            "check": {"rows": len(self.check.costs[ALONE]), "start": self.check.start},
            "strategies": [
                {
                    "strategy": name,
                    "cost": float(costs.mean()),
                    "check_cost": float(self.check.costs[name].mean()),
                    "sources": selection.models[name].sources,
                }
                for name, costs in selection.costs.items()
            ],
            "by": scores.by,
            "ranking": [
                {"source": name, "score": score, "validation_cost": validation[name]}
                for name, score in scores.to_dict().items()
            ],
            "columns": column_uses(self.bundle.encoding, scale_labels=self.scale_labels),
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        data, kind = self.to_dict(), self.bundle.encoding.layout.domain or "domain"
        lines = [
            (
                "*" if line["strategy"] == data["chosen"] else "",
                DESCRIPTIONS[line["strategy"]],
                line["cost"],
                line["check_cost"],
            )
            for line in data["strategies"]
        ]
        leaders = ", ".join(line["source"] for line in data["ranking"][:_SOURCES_NAMED])
        introduction = (
            f"The target, {kind} {data['target']}, has {data['rows']:,} {self._unit}s. Of "
            f"{len(data['ranking']):,} sources ranked by {data['by']}, the best are {leaders}."
        )
        parts = "runs of dates" if self.check.start else "random parts"
        method = (
            f"A cost is the mean loss per {self._unit} against the best decision in hindsight, in "
            "the problem's units, on rows that had no part in ranking or training. "
            f"Cross-validation holds out {FOLDS} {parts} in turn."
        )
        header = ["", "strategy", "cross-validated", self._checked_rows]
        return "\n\n".join(
            [
                describe_columns(self.bundle.encoding, scale_labels=self.scale_labels),
                text.paragraph(introduction),
                text.table(lines, header, left=(0, 1)),
                *map(text.paragraph, (method, self.verdict, self._choice, *self.notes)),
            ]
        )

    @property
    def _checked_rows(self) -> str:
        count = len(self.check.costs[ALONE])
        counted = f"{count:,} {self._unit}s" if count > 1 else self._unit
        return f"latest {counted}" if self.check.start else f"{counted} drawn at random"

    @property
    def _unit(self) -> str:
        return "instance" if self.bundle.encoding.layout.long else "row"

    @property
    def _choice(self) -> str:
        bundle, costs = self.bundle, self.selection.costs
        shares = [f"{name} ({text.percent(share)})" for name, share in bundle.sources.items()]
        rest = f" and {len(shares) - _SOURCES_NAMED:,} more" if len(shares) > _SOURCES_NAMED else ""
        sources = f" Its sources: {', '.join(shares[:_SOURCES_NAMED])}{rest}." if shares else ""
        beaten = costs[bundle.strategy].mean() > min(each.mean() for each in costs.values())
        why = " No strategy is cheaper by more than chance." if beaten else ""
        return f"* Chosen, and trained again on all the target's rows.{why}{sources}"


def _against_alone(costs: dict[str, np.ndarray], name: str) -> str:
    cost, alone = float(costs[name].mean()), float(costs[ALONE].mean())
    if alone == 0 or abs(cost / alone - 1) < 0.005:
        return f"costs {text.number(cost)} against {text.number(alone)} for the target alone"
    change = f"{text.percent(abs(cost / alone - 1))} {'less' if cost < alone else 'more'}"
    return f"costs {change} than the target alone"
