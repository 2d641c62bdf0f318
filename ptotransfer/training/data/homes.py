"""The data module of the real homes' electricity use."""

import numpy as np

from ptotransfer.datasets import homes
from ptotransfer.datasets.bakery import parse_cut
from ptotransfer.errors import InputError
from ptotransfer.instances import Instances
from ptotransfer.training.data.base import SizedDataModule, Split


class HomesDataModule(SizedDataModule):
    """The real hourly load of one home, a day to a row, split in time around a cut date.

    Validation is the days just before the cut, training the days before those, and the test the
    days from the cut on. Features are ``(days, 6)``: a weekend flag and the day's weather. Labels
    are ``(days, 24)``: the kWh used in each hour. With `TopK`, the decision is which hours of the
    day will be the heaviest.

    Args:
        home: The home, from 1 to 17, which is the shift. The meters of 12 and 15 were faulty.
        cut: The first test day. The data runs from 2016-08-01 to 2017-07-30.
        train_size: Training days.
        val_size: Validation days.
        test_size: Test days.
        batch_size: Days in a batch.
        seed: Seed of the order in which training days are shuffled.
    """

    def __init__(
        self,
        *,
        home: int = 1,
        cut: str = "2017-05-01",
        train_size: int = 245,
        val_size: int = 28,
        test_size: int = 91,
        batch_size: int = 49,
        seed: int = 0,
    ) -> None:
        super().__init__(
            train_size=train_size,
            val_size=val_size,
            test_size=test_size,
            batch_size=batch_size,
            seed=seed,
        )
        self.home = home
        self.cut = cut
        self._days = homes.home_days(home)
        first, last = self._days["date"][[0, -1]]
        self._days_before_cut = (parse_cut(cut) - first.item()).days
        if not train_size + val_size <= self._days_before_cut <= homes.DAYS - test_size:
            raise InputError(
                f"The homes' data runs from {first} to {last}, which does not cover "
                f"{train_size + val_size} days before the cut {cut} and {test_size} from it on.",
                argument="cut",
                remedy="Move the cut or ask for fewer days.",
            )

    @property
    def description(self) -> str:
        """The home."""
        return f"real electricity use, home {self.home}"

    def draw(self, split: Split, rows: int) -> Instances:
        """Read the ``rows`` days of one split."""
        days = self._split_days(split)
        return Instances(homes.day_features(days), days["load"].astype(np.float32))

    def row_keys(self, split: Split) -> dict[str, np.ndarray]:
        """Return the date and the home."""
        dates = self._split_days(split)["date"]
        return {"date": dates, "home": np.full(len(dates), self.home)}

    def _split_days(self, split: Split) -> dict[str, np.ndarray]:
        start, stop = (self._days_before_cut + offset for offset in self._around_cut(split))
        return {name: values[start:stop] for name, values in self._days.items()}
