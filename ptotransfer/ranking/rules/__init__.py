"""The ranking rules by name. To add one, write a file with ``row_scores`` and list it here."""

from ptotransfer.errors import InputError, unknown_name
from ptotransfer.ranking.rules import (
    distance,
    item_regret,
    matched_regret,
    transported_regret,
)
from ptotransfer.ranking.setting import Rule, Setting

RULES: dict[str, Rule] = {
    "distance": distance.row_scores,
    "transported_regret": transported_regret.row_scores,
    "matched_regret": matched_regret.row_scores,
    "item_regret": item_regret.row_scores,
}

RULE_NAMES = ("auto", *RULES)


def choose_rule(by: str, setting: Setting) -> str:
    """The name of the rule that ``by`` stands for. ``"auto"`` looks at the target alone."""
    if by not in RULE_NAMES:
        raise unknown_name("ranking rule", by, RULE_NAMES)
    if setting.target.objectives is None:
        if by not in ("auto", "distance"):
            raise InputError(
                f"Ranking by {by} needs a problem, and labels for the target. "
                "Give both, or rank by distance."
            )
        return "distance"
    if by != "auto":
        return by
    return "item_regret" if item_regret.applies(setting) else "matched_regret"


def describe_rule(name: str) -> str:
    """One sentence on what a rule's score is."""
    return (RULES[name].__doc__ or name).partition("\n")[0]
