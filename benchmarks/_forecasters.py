"""The peers of the forecasting benchmark. They share no code with ptotransfer.

Each takes a :class:`Case` and gives orders in the shape of its ``future``, for each mode: "fixed"
has only the target's first rows, and "daily" knows every period before the one it orders for.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks._panels import Panel

UNDERAGE, OVERAGE = 4, 1
RATIO = UNDERAGE / (UNDERAGE + OVERAGE)
MODES = ("fixed", "daily")


@dataclass(frozen=True)
class Case:
    """One cut of a panel, as tables in the panel's form.

    Attributes:
        sources: Their rows before the cut.
        seen: The targets' last periods before the cut.
        future: The targets' rows from the cut, whose demand is to be met.
        calendar: Every period from the sources' first to the last that is ordered for.
        cut: The position of the first period ordered for.
    """

    panel: Panel
    sources: pd.DataFrame
    seen: pd.DataFrame
    future: pd.DataFrame
    calendar: pd.DatetimeIndex
    cut: int

    def grid(self, rows: pd.DataFrame) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The domains, their demand ``(domains, periods)`` and their features; NaN in the gaps."""
        codes, names = pd.factorize(rows["domain"])
        values = np.full((len(names), len(self.calendar), 1 + len(self.panel.features)), np.nan)
        columns = ["demand", *self.panel.features]
        values[codes, self.calendar.get_indexer(rows["date"])] = rows[columns].to_numpy(float)
        return list(names), values[..., 0], values[..., 1:]

    def orders_wanted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The targets' grid, and the domain and period of each row of ``future``."""
        names, demand, features = self.grid(pd.concat([self.seen, self.future]))
        domains = pd.Index(names).get_indexer(self.future["domain"])
        return demand, features, domains, self.calendar.get_indexer(self.future["date"])


def seasonal_rule(case: Case) -> dict[str, np.ndarray]:
    """The last four same weekdays' mean, times the critical quantile of demand over such means."""
    demand, _, domains, periods = case.orders_wanted()
    season = case.panel.season

    def order(past: np.ndarray, period: int) -> float:
        days = np.flatnonzero(~np.isnan(past))
        sales, weekdays = past[days], days % season
        same = sales[weekdays == period % season]
        usual = np.array([sales[weekdays == weekday].mean() for weekday in weekdays])
        usable = (usual > 0) & (np.bincount(weekdays)[weekdays] > 1)
        safety = np.quantile(sales[usable] / usual[usable], RATIO) if usable.any() else 1.15
        return (same[-4:] if len(same) else sales).mean() * safety

    rows = list(zip(domains, periods, strict=True))
    return {
        "fixed": np.array([order(demand[domain, : case.cut], at) for domain, at in rows]),
        "daily": np.array([order(demand[domain, :at], at) for domain, at in rows]),
    }


def episodic_lightgbm(case: Case, seen: int, rows: int = 30_000) -> dict[str, np.ndarray]:
    """One global quantile model for each mode, trained on sources that pose as new domains."""
    import lightgbm

    rng, ahead = np.random.default_rng(0), len(case.calendar) - case.cut
    _, demand, features = case.grid(case.sources)
    own_demand, own_features, domains, periods = case.orders_wanted()
    orders = {}
    for mode in MODES:
        posing, steps = rng.integers(len(demand), size=rows), rng.integers(ahead, size=rows)
        cuts = rng.integers(np.minimum(seen, case.cut - steps - 1), case.cut - steps)
        days = cuts + steps
        today = days if mode == "daily" else cuts
        inputs, scale = _inputs(
            demand, features, posing, cuts - seen, today, days, case.panel.season
        )
        labels = demand[posing, days] / scale
        settings = {
            "objective": "quantile",
            "alpha": RATIO,
            "learning_rate": 0.06,
            "num_leaves": 31,
            "min_data_in_leaf": 30,
            "feature_fraction": 0.8,
            "num_threads": 1,
            "verbose": -1,
        }
        usable = np.isfinite(labels)
        model = lightgbm.train(settings, lightgbm.Dataset(inputs[usable], labels[usable]), 200)
        today = periods if mode == "daily" else np.full(len(periods), case.cut)
        inputs, scale = _inputs(
            own_demand,
            own_features,
            domains,
            0 * today + case.cut - seen,
            today,
            periods,
            case.panel.season,
        )
        orders[mode] = (model.predict(inputs) * scale).clip(min=0)
    return orders


def _inputs(
    demand: np.ndarray,
    features: np.ndarray,
    domains: np.ndarray,
    first: np.ndarray,
    today: np.ndarray,
    days: np.ndarray,
    season: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the scale for orders for ``days``, which see the periods [first, today)."""
    back = today[:, None] - 1 - np.arange(56)
    visible = back >= first.clip(min=0)[:, None]
    past = np.where(visible, demand[domains[:, None], back.clip(min=0)], np.nan)
    past_features = np.where(
        visible[..., None], features[domains[:, None], back.clip(min=0)], np.nan
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # some slices are empty
        scale = np.nanmean(past[:, :28], axis=1)
        scale[scale == 0] = 1.0
        past /= scale[:, None]
        nearest = (today - 1 - days) % season
        same = np.take_along_axis(past, nearest[:, None] + season * np.arange(4), axis=1)
        columns = [
            same[:, :2],
            *(
                summary(same, axis=1)
                for summary in (np.nanmean, np.nanmedian, np.nanmax, np.nanstd)
            ),
            days - today,
            np.nanmean(past[:, :7], axis=1),
            np.nanmean(past[:, :14], axis=1),
            past[:, :2],
            np.nanstd(past, axis=1),
            (past == 0).sum(axis=1) / np.isfinite(past).sum(axis=1),
            np.log(scale),
            np.isfinite(past).sum(axis=1),
            days % season,
            features[domains, days],
            features[domains, days] - np.nanmean(past_features, axis=1),
        ]
    return np.column_stack(columns), scale


def mlforecast_lightgbm(case: Case) -> dict[str, np.ndarray]:
    """mlforecast's lag features under LightGBM, fitted on the sources and the targets' rows.

    A quantile that is fed back as a lag runs away. So with no fresh rows a model of the mean
    forecasts recursively, and the quantile model reads those forecasts as its lags.
    """
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean, SeasonalRollingMean

    names, demand, features = case.grid(pd.concat([case.seen, case.future, case.sources]))
    scale = np.nanmean(demand[:, : case.cut], axis=1)
    scale[scale == 0] = 1.0
    domains, periods = np.indices(demand.shape).reshape(2, -1)
    table = pd.DataFrame(features.reshape(len(domains), -1)).add_prefix("x")
    table["y"] = (demand / scale[:, None]).ravel()
    # mlforecast allows no gap, so a missing row repeats the one before it.
    table = table.groupby(domains).ffill().assign(unique_id=domains, ds=periods).dropna(subset="y")
    season = case.panel.season
    table["weekday"] = table["ds"] % season

    def model(**objective: object) -> LGBMRegressor:
        return LGBMRegressor(
            n_estimators=200, learning_rate=0.06, n_jobs=1, verbose=-1, **objective
        )

    # No expanding mean: beside a scale from all training rows, it would give away the later ones.
    means = [RollingMean(7, 1), RollingMean(14, 1), RollingMean(28, 1)]
    transforms = {1: means} | ({season: [SeasonalRollingMean(season, 4, 1)]} if season > 1 else {})
    lags = sorted({1, 2, *range(season, 5 * season, season)})
    forecaster = MLForecast({"mean": model()}, freq=1, lags=lags, lag_transforms=transforms)
    options = {"static_features": [], "dropna": False}
    past, own = table[table["ds"] < case.cut], table["unique_id"] < case.future["domain"].nunique()
    rows = forecaster.preprocess(past, **options)
    inputs = rows.columns.difference(["unique_id", "ds", "y"])
    quantile = model(objective="quantile", alpha=RATIO).fit(rows[inputs], rows["y"])
    later = own & (table["ds"] >= case.cut)
    recursive = forecaster.fit(past, **options).predict(
        len(case.calendar) - case.cut,
        X_df=table[later].drop(columns="y"),
        ids=table["unique_id"][own].unique().tolist(),
    )
    imagined = table.copy()
    imagined.loc[later, "y"] = recursive["mean"].to_numpy()
    asked = pd.Index(names).get_indexer(case.future["domain"])
    keys = [asked, case.calendar.get_indexer(case.future["date"])]
    orders = {}
    for mode, known in zip(MODES, (imagined, table), strict=True):
        rows = forecaster.preprocess(known[own], **options).set_index(["unique_id", "ds"])
        rows = rows.loc[pd.MultiIndex.from_arrays(keys), inputs]
        orders[mode] = (quantile.predict(rows) * scale[asked]).clip(min=0)
    return orders
