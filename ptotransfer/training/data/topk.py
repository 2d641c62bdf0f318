"""The data module of the Top-K task."""

from ptotransfer.datasets.topk import TARGET_GAMMA, check_topk_settings, generate_topk
from ptotransfer.instances import Instances
from ptotransfer.training.data.base import SizedDataModule, Split


class TopKDataModule(SizedDataModule):
    """Generated items with a feature x, uniform on [-1, 1], and the utility 10 (x³ - gamma x).

    Features are ``(rows, items, features)``, with x ascending within an instance, and labels are
    ``(rows, items)``.

    Args:
        gamma: The shift. The paper's target is 0.65, and its sources run from 0 to 1.3.
        items: Items in an instance.
        noise: Standard deviation of the Gaussian noise added to each label.
        features: Features of an item. The first is x, and each other adds half of itself to the
            utility.
        train_size: Training instances.
        val_size: Validation instances.
        test_size: Test instances.
        batch_size: Instances in a batch.
        seed: Seed of the sample. Modules with one seed share their features.
    """

    def __init__(
        self,
        *,
        gamma: float = TARGET_GAMMA,
        items: int = 100,
        noise: float = 0.0,
        features: int = 1,
        train_size: int = 200,
        val_size: int = 100,
        test_size: int = 200,
        batch_size: int = 50,
        seed: int = 0,
    ) -> None:
        super().__init__(
            train_size=train_size,
            val_size=val_size,
            test_size=test_size,
            batch_size=batch_size,
            seed=seed,
        )
        check_topk_settings(gamma, items, noise, features)
        self.gamma = gamma
        self.items = items
        self.noise = noise
        self.features = features

    @property
    def description(self) -> str:
        """The shift, the number of items and any noise."""
        noise = f", noise {self.noise:g}" if self.noise else ""
        width = f" of {self.features} features" if self.features > 1 else ""
        return f"generated Top-K, {self.items} items{width}, gamma {self.gamma:g}{noise}"

    def draw(self, split: Split, rows: int) -> Instances:
        """Generate ``rows`` instances."""
        features, labels = generate_topk(
            rows,
            gamma=self.gamma,
            items=self.items,
            noise=self.noise,
            features=self.features,
            seed=self.seed,
            split=split,
        )
        return Instances(features, labels)
