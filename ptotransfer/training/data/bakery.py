"""The data module of the real bakery sales."""

import numpy as np
import pandas as pd

from ptotransfer.datasets import bakery
from ptotransfer.errors import InputError, check_count
from ptotransfer.instances import Instances
from ptotransfer.training.data.base import SizedDataModule, Split


class BakeryDataModule(SizedDataModule):
    """Real daily demand for one product in one bakery store, split in time around a cut date.

    Validation is the days just before the cut, training the days before those, and the test the
    days from the cut on. Features are ``(days, 13)``: the weekday, three holiday flags, two
    promotion flags and the temperature. Labels are ``(days, 1)``: demand divided by `demand_scale`,
    its mean over the training and validation days, so that large and small stores compare.

    Args:
        store: The store, which is the shift. `bakery_table` lists all 35.
        product: 101, 109 or 110.
        cut: The first test day.
        train_size: Training days. With 0, the store is a target known by its validation days alone.
        val_size: Validation days.
        test_size: Test days.
        batch_size: Days in a batch.
        seed: Seed of the order in which training days are shuffled.
    """

    def __init__(
        self,
        *,
        store: int = 2,
        product: int = 101,
        cut: str = "2018-09-01",
        train_size: int = bakery.SOURCE_DAYS - bakery.TARGET_DAYS,
        val_size: int = bakery.TARGET_DAYS,
        test_size: int = bakery.TEST_DAYS,
        batch_size: int = 56,
        seed: int = 0,
    ) -> None:
        super().__init__(
            train_size=train_size,
            val_size=val_size,
            test_size=test_size,
            batch_size=batch_size,
            seed=seed,
        )
        self.store = store
        self.product = product
        self.cut = cut
        check_count(train_size + val_size, "train_size plus val_size, which set the scale,")
        seen = self._days(-train_size - val_size, 0)["demand"]
        if not seen.any():
            raise InputError(
                f"Store {store} sold none of product {product} in the {len(seen)} days before "
                f"{cut}, so its demand has no scale. Choose another store, or other days."
            )
        self.demand_scale = float(seen.mean())

    @property
    def description(self) -> str:
        """The store and the product."""
        return f"real bakery sales, store {self.store}, product {self.product}"

    def draw(self, split: Split, rows: int) -> Instances:
        """Read the ``rows`` days of one split."""
        days = self._split_days(split)
        labels = days[["demand"]].to_numpy() / self.demand_scale
        return Instances(bakery.bakery_features(days), labels.astype(np.float32))

    def row_keys(self, split: Split) -> dict[str, np.ndarray]:
        """Return the date, the store and the product."""
        days = self._split_days(split)
        return {name: days[name].to_numpy() for name in ("date", "store", "product")}

    def label_scale(self, split: Split) -> float:
        """Return `demand_scale`."""
        return self.demand_scale

    def _split_days(self, split: Split) -> pd.DataFrame:
        return self._days(*self._around_cut(split))

    def _days(self, start: int, stop: int) -> pd.DataFrame:
        return bakery.bakery_days(self.store, self.product, self.cut, start, stop)
