"""Day zero: what is believed of a target before it has any rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ptotransfer.errors import InputError, check_number, option, unknown_name

_ROW_DOUBT = 0.3
"""About how far one row is from its domain's mean: a guess this good counts as one row."""

_LEVEL_DOUBT, _LIKE_DOUBT = 0.2, 0.35
_UNLIKE_SHARE = 0.05
"""What the other sources keep, so that the target's rows can overrule a mistaken ``like``."""

_RECENT_ROWS = 364
_RIDGES = np.geomspace(0.1, 1e4, 11)
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Prior:
    """A guess at a target's size, and at the sources that it resembles.

    Attributes:
        weights: Each source's share. They sum to 1.
        levels: The guessed mean of each output.
        doubt: The standard deviation of that guess's logarithm.
        level_from: Where the guess comes from, in words.
        pattern_from: Where the weights come from, in words.
    """

    weights: dict[str, float]
    levels: tuple[float, ...]
    doubt: float
    level_from: str
    pattern_from: str

    def scale(self, labels: np.ndarray) -> float:
        """The target's mean label: the guess at first, and more and more the mean of ``labels``."""
        total = np.abs(labels).sum() / len(self.levels)
        return float(shrunk_mean(total, len(labels), np.mean(self.levels), self.doubt)) or 1.0

    def basis(self, rows: int) -> str:
        """What the orders of a target with so many rows rest on, for a report."""
        guess = (
            f"{np.mean(self.levels):,.4g}"
            if np.mean(self.levels) < 1e3
            else f"{np.mean(self.levels):,.0f}"
        )
        hints = (
            f"a level of about {guess} ({self.level_from}; give or take {self.doubt:.0%}), "
            f"and the pattern of {self.pattern_from}"
        )
        if not rows:
            return f"It has no rows of its own, so the orders rest on {hints}."
        share = rows / (rows + (_ROW_DOUBT / self.doubt) ** 2)
        own = "one row" if rows == 1 else f"{rows:,} rows"
        return (
            f"The orders rest on its own {own}, which {'has' if rows == 1 else 'have'} {share:.0%} "
            f"of the say on its level, and on {hints}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Equal weights are left out, since they say nothing."""
        equal = len(set(self.weights.values())) == 1
        return asdict(self) | {
            "levels": list(self.levels),
            "weights": {} if equal else self.weights,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Undo :meth:`to_dict`."""
        weights = dict(stored["weights"])
        return cls(
            {name: check_number(weights[name], "a weight", positive=True) for name in weights},
            tuple(abs(check_number(level, "a level")) for level in stored["levels"]),
            check_number(stored["doubt"], "the doubt", positive=True),
            str(stored["level_from"]),
            str(stored["pattern_from"]),
        )


def shrunk_mean(total: Any, rows: Any, guess: Any, doubt: Any) -> Any:
    """The mean of so many rows and a guess, which counts for more rows the less it is doubted."""
    trust = (_ROW_DOUBT / doubt) ** 2
    return (total + trust * guess) / (rows + trust)


def typical_level(levels: np.ndarray) -> tuple[float, float]:
    """The guess and the doubt for a domain that is known only to be one more of these."""
    logs = _logs(levels)
    return float(np.exp(logs.mean())), float(np.hypot(logs.std(), _LIKE_DOUBT))


def target_prior(
    source_labels: Mapping[str, np.ndarray],
    *,
    like: Sequence[str] = (),
    level: float | None = None,
    attributes: Mapping[str, np.ndarray] | None = None,
    target: str = "the target",
) -> Prior:
    """Turn any mix of hints into a :class:`Prior`. With none, the target is a typical source.

    Args:
        source_labels: Each source's labels, earliest first.
        like: Sources that the target resembles, in pattern and in size.
        level: Its rough mean label. It overrules what the other hints say of the size.
        attributes: A standardised vector for the target and for some sources.
        target: Its name among the ``attributes``.
    """
    names = list(source_labels)
    recent = (each[-_RECENT_ROWS:] for each in source_labels.values())
    sizes = np.stack([np.abs(each).reshape(len(each), -1).mean(axis=0) for each in recent])
    logs, odds = _logs(sizes.mean(axis=1)), np.ones(len(names))
    guesses, patterns = {}, []
    if attributes is not None:
        described, apart = _attribute_differences(names, attributes, target)
        distances = np.square(apart).sum(axis=1)
        width = (np.median(distances) - distances.min()) / 2 or 1.0
        odds[described] = np.exp((distances.min() - distances) / width)
        odds[~described] = np.median(odds[described])
        guesses["its attributes"] = _level_from_attributes(apart, logs[described])
        patterns.append("the sources whose attributes are nearest")
    if len(like):
        for name in like:
            if name not in source_labels:
                raise unknown_name("source", name, names)
        liked = np.isin(names, like)
        odds = liked / liked.sum() + _UNLIKE_SHARE * odds / odds.sum()
        shown = ", ".join(like[:_NAMES_SHOWN]) + (" and others" if len(like) > _NAMES_SHOWN else "")
        guesses[f"the size of {shown}"] = (
            logs[liked].mean(),
            np.hypot(logs[liked].std(), _LIKE_DOUBT),
        )
        patterns.insert(0, shown)
    if level is not None:
        level = check_number(level, option("level"), positive=True)
        guesses = {"as given": (np.log(level), _LEVEL_DOUBT)}
    if not guesses:
        guess, doubt = typical_level(sizes.mean(axis=1))
        guesses = {"that of a typical source": (np.log(guess), doubt)}

    centres, doubts = np.array(list(guesses.values())).T
    weights = (odds + 1e-9) / (odds + 1e-9).sum()
    mix = weights @ (sizes / np.exp(logs)[:, None]) + 1e-12
    levels = np.exp(np.average(centres, weights=doubts**-2)) * mix / mix.mean()
    return Prior(
        dict(zip(names, weights.tolist(), strict=True)),
        tuple(levels.tolist()),
        float(doubts.min()),
        " and ".join(guesses),
        " and of ".join(patterns) or "all the sources alike",
    )


def _logs(levels: np.ndarray) -> np.ndarray:
    """The levels' logarithms, with an idle domain counted as a very small one."""
    return np.log(np.maximum(levels, 0.02 * levels.mean() or 1.0))


def _attribute_differences(
    names: Sequence[str], attributes: Mapping[str, np.ndarray], target: str
) -> tuple[np.ndarray, np.ndarray]:
    """Which sources have attributes, and how those differ from the target's."""
    described = np.array([name in attributes for name in names])
    if target not in attributes or described.sum() < 2:
        raise InputError(
            f"{option('attributes')} needs a row for {target!r} and for at least two sources.",
            argument="attributes",
            remedy="Add the rows, spelling each domain as the sales do.",
        )
    vectors = np.stack([attributes[name] for name in names if name in attributes])
    return described, vectors - attributes[target]


def _level_from_attributes(apart: np.ndarray, logs: np.ndarray) -> tuple[float, float]:
    """A ridge regression's log level for the target, and its error on sources left out in turn.

    The ridge is chosen by that error, so attributes that say nothing give the typical level.
    """
    centre = apart.mean(axis=0)
    left, sizes, right = np.linalg.svd(apart - centre, full_matrices=False)
    projected, fits = left.T @ (logs - logs.mean()), []
    for ridge in _RIDGES:
        kept = sizes**2 / (sizes**2 + ridge)
        leverage = np.square(left) @ kept + 1 / len(logs)
        errors = (logs - logs.mean() - left @ (kept * projected)) / (1 - leverage)
        guess = logs.mean() - centre @ right.T @ (sizes / (sizes**2 + ridge) * projected)
        fits.append((np.sqrt(np.mean(errors**2)), guess))
    error, guess = min(fits)
    return float(np.clip(guess, logs.min() - 1, logs.max() + 1)), max(float(error), _LEVEL_DOUBT)
