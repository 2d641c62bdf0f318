"""Every domain of a table as `Instances`, under one encoding."""

from dataclasses import dataclass

from ptotransfer.errors import InputError, option
from ptotransfer.instances import Instances
from ptotransfer.tables.encoding import Encoding
from ptotransfer.tables.names import listing
from ptotransfer.tables.table import Table


@dataclass(frozen=True)
class Domains:
    """What a distance compares, and the way back to the user's rows.

    Attributes:
        encoding: What turned columns into features.
        tables: Each domain's rows, in natural order of the names.
        instances: The same rows, encoded.
        label_scales: What each domain's labels were divided by.
        scaled: Whether those are the domains' means, and not 1.
    """

    encoding: Encoding
    tables: dict[str, Table]
    instances: dict[str, Instances]
    label_scales: dict[str, float]
    scaled: bool = False

    def sources_for(self, target: str | None) -> tuple[dict[str, Instances], list[str]]:
        """The other domains that a model could learn from, and a note on any that it could not."""
        others = {name: rows for name, rows in self.instances.items() if name != target}
        unlabeled = [name for name, rows in others.items() if rows.labels is None]
        if len(unlabeled) == len(others):
            raise InputError(
                "There is no source: besides the target, the table needs a domain with labels.",
                remedy=f"Name the column that tells domains apart with {option('domain')}, or give "
                "one file for each.",
            )
        sources = {name: rows for name, rows in others.items() if rows.labels is not None}
        note = f"Left out as sources, since they have no labels: {listing(unlabeled, 20)}."
        return sources, [note] if unlabeled else []


def encode_domains(
    table: Table, *, fit_on: Table | None = None, scale_labels: bool = False
) -> Domains:
    """Encode each domain of `table`.

    Args:
        table: The rows to encode.
        fit_on: The training rows that the encoding is fitted on. By default, all of `table`.
        scale_labels: Divide each domain's labels by their mean.
    """
    encoding = Encoding.fit(table if fit_on is None else fit_on)
    encoding.check_fits(table)
    tables = table.by_domain()
    scales = {name: part.label_scale() if scale_labels else 1.0 for name, part in tables.items()}
    instances = {n: encoding.instances(part, label_scale=scales[n]) for n, part in tables.items()}
    return Domains(encoding, tables, instances, scales, scale_labels)
