"""A data module that trains on weighted sources and validates on the target."""

import warnings
from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from torch.utils.data import DataLoader

from ptotransfer.distance.sample import Sample
from ptotransfer.errors import InputError, check_count, check_number, naming
from ptotransfer.files import check_format
from ptotransfer.instances import Instances
from ptotransfer.problems.base import DecisionProblem, check_is_problem
from ptotransfer.ranking.rules import find_rule
from ptotransfer.ranking.scores import score_sources
from ptotransfer.reporting.text import counted
from ptotransfer.training.data.base import Split, SplitDataModule
from ptotransfer.training.data.batches import EpochSampler
from ptotransfer.training.data.domains import TransferDomains
from ptotransfer.training.data.mixture import Mixture, check_weights, weighed_by_labels
from ptotransfer.training.private_loaders import DEFAULT_BATCH_SIZE
from ptotransfer.training.scores import problem_of
from ptotransfer.training.sources import SourceReader, as_source, is_data_module
from ptotransfer.training.unpacking import check_unpack, is_default

FORMAT = 1

_TARGET_ROW_WEIGHT = 3.0
"""Against a row of the sources, which together count as one source of their mean size."""


class TransferDataModule(SplitDataModule):
    """Train any LightningModule on the sources that suit a target, and validate on the target.

    The sources are ranked on the target's training rows, and never on its validation or test rows.
    Each epoch then draws rows from the sources by their `source_weights`, mixed with the target's.

    Args:
        sources: By name: data modules, DataLoaders, Datasets, `Instances`, ``(features, labels)``
            pairs or NPZ files. Of a data module, the training split is used.
        target: One more of those. Only a data module brings validation and test rows.
        problem: What the predictions are for. By default, the module's ``problem``.
        weights: ``"auto"`` ranks the sources. ``"uniform"`` weighs them alike, ``"pooled"`` weighs
            all rows alike, and ``{name: weight}`` gives your own.
        target_share: The share of training rows that come from the target. With 1, it trains
            alone. By default, each of its rows counts as three of a single source's.
        val: The share of the target's rows, from the end, that is held out for validation if the
            target has no validation rows of its own.
        by: The ranking rule, as in `rank_sources`. With ``"auto"`` and several labels a row, the
            leading sources are also weighed by how well their labels fit the target's.
        unpack: The positions or keys of the features and the labels in your own batches, or a
            function from a batch to both.
        epoch_size: Rows in an epoch. By default, as many as the largest dataset has.
        batch_size: Rows in a batch. By default the target's, or 32.
        seed: Seed of the ranking and of each epoch's rows.

    Examples:
        >>> from ptotransfer import Newsvendor
        >>> days = np.arange(8.0)[:, None]
        >>> sources = {"busy": (days, 50 + days), "alike": (days, 11 + days)}
        >>> TransferDataModule(sources, (days, 10 + days), Newsvendor(4, 1)).source_weights["alike"]
        1.0
    """

    def __init__(
        self,
        sources: dict[str, Any],
        target: Any,
        problem: DecisionProblem | None = None,
        *,
        weights: str | dict[str, float] = "auto",
        target_share: float | None = None,
        val: float = 0.25,
        by: str = "auto",
        unpack: Any = (0, 1),
        epoch_size: int | None = None,
        batch_size: int | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(sources, Mapping) or not sources:
            raise InputError(
                "sources must name one or more datasets.",
                argument="sources",
                remedy='Give a dict, such as {"north": north, "south": south}.',
            )
        self.sources = {}
        for name, source in sources.items():
            with naming(f"Source {name!r}"):
                self.sources[str(name)] = as_source(source)
        with naming("target"):
            self.target = as_source(target)
        if batch_size is None:
            batch_size = getattr(self.target, "batch_size", None) or None
        super().__init__(
            batch_size=DEFAULT_BATCH_SIZE if batch_size is None else batch_size, seed=seed
        )
        self._batch_size_known = batch_size is not None
        self._read: TransferDomains | None = None
        if problem is not None:
            check_is_problem(problem)
        find_rule(by)
        check_unpack(unpack)
        if check_number(val, "val") >= 1:
            raise InputError(f"val is {val}.", argument="val", remedy="Give a share below 1.")
        self.problem, self.val, self.by, self.unpack = problem, val, by, unpack
        self.epoch_size = None if epoch_size is None else check_count(epoch_size, "epoch_size")
        self._weigh(weights, target_share)
        self._ranked: dict[str, dict[str, float]] = {}
        self.target_only_from: int | None = None  # the epoch, which `FineTuning` sets

    @property
    def description(self) -> str:
        """The target, and how many sources it has."""
        target = getattr(self.target, "description", f"a {type(self.target).__name__}")
        count = len(self.sources)
        return f"{target}, with {counted(count, 'source')}"

    @property
    def source_weights(self) -> dict[str, float]:
        """Each source's share of the rows that are drawn from sources, heaviest first."""
        if self.weights == "auto":
            return check_weights(self._ranking()["weights"], self.sources)  # type: ignore[return-value]
        weights = self.weights
        if isinstance(weights, str):
            sizes = self._domains.source_sizes
            weights = sizes if weights == "pooled" else dict.fromkeys(sizes, 1.0)  # type: ignore[assignment]
        return check_weights(weights, self.sources)  # type: ignore[return-value]

    @property
    def source_scores(self) -> dict[str, float]:
        """Each source's score on the target's training rows, best first. Lower is better."""
        return dict(self._ranking()["scores"])

    def reweighted(
        self, weights: str | dict[str, float] | None = None, target_share: float | None = None
    ) -> Self:
        """A copy with other weights or another share, which reads and ranks nothing again."""
        self._domains  # noqa: B018 (made first, so that both share it)
        other = copy(self)
        other._weigh(self.weights if weights is None else weights, target_share)
        other.trainer = other.target_only_from = None
        return other

    def build_split(self, split: Split) -> Instances | None:
        """Return the target's rows."""
        return self._domains.target_rows(split)

    def sample(self, split: Split, trainer: Any = None) -> Sample:
        """Return the target's rows as a step of ``trainer`` would be given them."""
        return SourceReader(trainer, problem=self._problem()).read(self, split)

    def row_keys(self, split: Split) -> dict[str, np.ndarray]:
        """Return the target's keys."""
        if not isinstance(self.target, SplitDataModule):
            return {"row": self.row_numbers(split)}
        origin, rows = self._domains.origin(split)
        return {name: keys[rows] for name, keys in self.target.row_keys(origin).items()}

    def row_numbers(self, split: Split) -> np.ndarray:
        """Return each row's number in the target."""
        return self._domains.row_numbers(split)

    def label_scale(self, split: Split) -> float | np.ndarray:
        """Return the target's factor."""
        return self._domains.label_scale(split)

    def prepare_data(self) -> None:
        """Let every data module fetch what it needs, once on each machine."""
        for data in (*self.sources.values(), self.target):
            if is_data_module(data):
                data.prepare_data()

    def train_dataloader(self) -> DataLoader[Any]:
        """Return batches that mix the sources' rows, by their weights, with the target's."""
        domains, alone = self._domains, self.target_share == 1 or self.target_only_from == 0
        if domains.own_loaders is None and not is_default(self.unpack):
            warnings.warn(
                "TransferDataModule serves (features, labels), and not batches of the form that "
                "unpack reads. That form is kept only if all sources and the target are datasets "
                "with a length, and no data module among them has transfer hooks.",
                stacklevel=1,
            )
        weights = {} if alone else self.source_weights
        if self.trainer is not None and self.trainer.world_size > 1:
            weights = self.trainer.strategy.broadcast(weights)  # rounding may differ by machine
        used = [name for name in self.sources if weights.get(name)]
        share = 1.0 if alone else self._share(weights)
        mixture = Mixture(
            domains.masses(used),
            [*((1 - share) * weights[name] for name in used), share],
            self.epoch_size or max(*domains.source_sizes.values(), len(self.instances("train"))),
            self.seed,
        )
        sampler = EpochSampler(partial(self._rows, mixture), mixture.size, self._first_epoch())
        return domains.training_loader(used, self._batch_size(), sampler)

    def state_dict(self) -> dict[str, Any]:
        """Keep the ranking, so that a resumed run draws by the same weights."""
        state = self.target.state_dict() if isinstance(self.target, SplitDataModule) else {}
        return {"format": FORMAT, "ranking": dict(self._ranked), "target": state}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a checkpoint's ranking, and read tables with the encoding that it was made with."""
        check_format(state_dict.get("format"), FORMAT, "The checkpoint's TransferDataModule")
        if state := state_dict["target"]:
            for data in (*self.sources.values(), self.target):
                if type(data) is type(self.target):
                    data.load_state_dict(state)
            self._read = None
        ranking = state_dict["ranking"]
        if ranking and ranking["scores"].keys() == self.sources.keys():
            self._ranked = {key: dict(ranking[key]) for key in ("scores", "weights")}
        elif ranking and self.trainer is not None and self.trainer.state.fn == "fit":
            raise InputError(
                f"The checkpoint was trained on the sources {list(ranking['scores'])}.",
                argument="sources",
                remedy="Resume with the same ones, or start from its weights with init_from.",
            )

    def _rows(self, mixture: Mixture, epoch: int) -> np.ndarray:
        return mixture.rows(epoch, self.target_only_from)  # which may move during the run

    def _loader(self, split: Split, sampler: EpochSampler | None = None) -> DataLoader[Any]:
        own = self._own_loader(split)
        return super()._loader(split, sampler) if own is None else own

    def _own_loader(self, split: Split) -> DataLoader[Any] | None:
        """The target's rows in the user's own form of batch, if training keeps that form."""
        self.instances(split)  # which says so if there are none
        if self._domains.own_loaders is None:
            return None
        return self._domains.own_target_loader(split, self._batch_size())

    def _batch_size(self) -> int:
        """Many a data module states its batch size only to its loaders."""
        if not self._batch_size_known and (own := self._domains.own_loaders) is not None:
            self.batch_size, self._batch_size_known = own[None].batch_size or self.batch_size, True
        return self.batch_size

    def _split(self, split: Split) -> Instances | None:
        self._domains  # noqa: B018 (first, since it may drop the splits that were built)
        return super()._split(split)

    def _weigh(self, weights: Any, target_share: float | None) -> None:
        if target_share is not None and check_number(target_share, "target_share") > 1:
            fault = f"target_share is {target_share}."
            raise InputError(fault, argument="target_share", remedy="Give a share from 0 to 1.")
        self.weights, self.target_share = check_weights(weights, self.sources), target_share

    def _share(self, weights: Mapping[str, float]) -> float:
        if self.target_share is not None:
            return self.target_share
        rows, sizes = len(self.instances("train")), self._domains.source_sizes
        if self.weights == "pooled":
            return rows / (rows + sum(sizes.values()))
        source_rows = sum(weight * sizes[name] for name, weight in weights.items())
        return _TARGET_ROW_WEIGHT * rows / (_TARGET_ROW_WEIGHT * rows + source_rows)

    def _problem(self) -> DecisionProblem | None:
        return problem_of(self, getattr(self.trainer, "lightning_module", None))

    @property
    def _domains(self) -> TransferDomains:
        """Rows that were read before the problem was known lack their context, and are reread."""
        problem = self._problem()
        if self._read is None or (self._read.reader.problem is None and problem is not None):
            reader = SourceReader(None, self.unpack, seed=self.seed, problem=problem)
            self._read = TransferDomains(self.sources, self.target, reader, self.val)
            self._built = {}
        return self._read

    def _ranking(self) -> dict[str, dict[str, float]]:
        if not self._ranked:
            if (problem := self._problem()) is None:
                raise InputError(
                    "Ranking the sources needs the decision problem.",
                    argument="problem",
                    remedy="Give it to TransferDataModule, or give weights of your own.",
                )
            sources, target = self._domains.rows_to_rank()
            scores = score_sources(sources, target, problem, by=self.by, seed=self.seed)
            weights = scores.source_weights()
            if self.by == "auto":
                weights = weighed_by_labels(weights, sources, target, self.seed)
            self._ranked.update(scores=scores.to_dict(), weights=weights)
        return self._ranked
