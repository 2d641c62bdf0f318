"""The sentences that go with a ranking."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ptotransfer.arrays import moved
from ptotransfer.distance.euclidean import euclidean
from ptotransfer.distance.ground import MAX_SOLVES
from ptotransfer.distance.terms import DEFAULT_WEIGHTS, Terms
from ptotransfer.instances import Instances
from ptotransfer.ranking.calibration import Calibration
from ptotransfer.ranking.closeness import FEWEST_ROWS, Closeness
from ptotransfer.ranking.scores import SourceScores
from ptotransfer.ranking.sizes import with_mass

_NAMES_LISTED = 5
_WIDEST_CHECKED = 2048  # values a row: wider rows are images, which are bounded and slow to read
_SWAMPED = 5

MAYBE_ITEMS = (
    "Rows have as many features as labels. If each feature describes one item, rank by "
    "item_regret, which then does much better."
)

ONE_NUMBER = (
    "The function gave one number for each source, so there is no telling how sure the order is. "
    "Return one for each target row to get intervals."
)


def weight_notes(by: str, weights: Terms, calibration: Calibration | None) -> Iterator[str]:
    """Where the weights came from, and whether they had any say in the order."""
    if calibration is not None:
        yield (
            "Transfers among the sources gave the weights {:.2g}, {:.2g} and {:.2g} for features, "
            "labels and decisions. ".format(*calibration.weights)
            + f"There, distance and regret had a correlation of {calibration.correlation:.2f}."
        )
    if by != "distance" and (calibration is not None or weights != DEFAULT_WEIGHTS):
        yield f"The weights change the distances alone. The order follows {by}, which has none."


def size_notes(scores: SourceScores, sizes: Sequence[int]) -> Iterator[str]:
    """What was done about unequal sizes."""
    if not scores.estimated and any(distance.estimated for distance in scores.distances):
        yield (
            f"Every source row under every context of the target would take over {MAX_SOLVES:,} "
            "solves, so the distances are estimated from samples. The scores are not."
        )
    if scores.size is None:
        return
    if scores.estimated:
        yield (
            f"Every source row under every context of the target would take over {MAX_SOLVES:,} "
            f"solves, so scores and distances are estimated from at most {scores.size:,} rows of "
            "each side."
        )
    elif max(sizes) > scores.size:
        yield (
            f"Sources have {min(sizes):,} to {max(sizes):,} rows, and small ones look farther "
            f"away, so each score is a mean over subsamples of {scores.size:,} rows. "
            "Distances use every row."
        )
    if small := [name for name in scores.to_dict() if name in scores.lowered]:
        yield (
            f"With fewer than {scores.size:,} rows, {_listed(small)} had the score lowered by "
            "what the best larger source loses when cut as small. Such a score is less certain "
            "than its interval shows, and so few rows may be too few to train on."
        )


def outlier_notes(sources: Mapping[str, Instances]) -> Iterator[str]:
    """A warning if a few rows set a source's mean feature cost, and so the bandwidth."""
    if names := sorted((name for name in sources if _swamped(sources[name])), key=str):
        yield (
            f"A few rows of {_listed(names)} have features far from all the rest, as a code for a "
            "missing value would. They blur the matching of every other row, so a good source "
            "can look worse and a bad one better. Correct or remove those rows."
        )


def resampling_notes(
    best: str, tied: Sequence[str], resampled: int, sources: int, target_rows: int
) -> Iterator[str]:
    """Which sources were resampled, and which of them the target cannot separate."""
    if not resampled:
        yield f"The target has fewer than {FEWEST_ROWS} rows: too few to say how sure the order is."
    elif resampled < sources:
        yield f"All {sources:,} sources were scored, and only the best {resampled} resampled."
    if tied:
        yield (
            f"The leaders cannot be told apart: on {target_rows:,} target rows, {_listed(tied)} "
            f"may be as good as {best!r}."
        )


def closeness_notes(measured: Closeness | None) -> Iterator[str]:
    """A warning if even the nearest source is far."""
    if measured is not None and not measured.close:
        yield (
            f"No source is close: on equally many rows, {measured.source!r} is "
            f"{measured.distance:.3g} from one half of the target, and the target's other half "
            f"is {measured.self_distance:.3g} from it. The target's own rows may serve better."
        )


def _swamped(source: Instances) -> bool:
    """Whether the mean distance from the median row is many times that of nine rows in ten."""
    if source.features[0].numel() > _WIDEST_CHECKED:
        return False
    features = moved(with_mass(source).features)
    rows = features.reshape(len(features), -1)
    middle = rows[:: max(1, len(rows) // 64)].median(dim=0, keepdim=True).values
    distances = euclidean(rows, middle).numpy()
    return bool(distances.mean() > _SWAMPED * np.quantile(distances, 0.9, method="lower") > 0)


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name) for name in names[:_NAMES_LISTED]]
    if len(names) > _NAMES_LISTED:
        shown.append(f"{len(names) - _NAMES_LISTED:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
