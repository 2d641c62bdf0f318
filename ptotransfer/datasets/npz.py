"""A user's arrays, from a file that `numpy.savez` wrote."""

from pathlib import Path
from typing import Any

from numpy.lib.npyio import NpzFile

from ptotransfer.errors import InputError, naming
from ptotransfer.instances import Instances

_CONTEXT = "context."
_REMEDY = "Write it with numpy.savez(file, features=x, labels=y)."


def read_instances(path: str | Path) -> Instances:
    """The `Instances` in a file, as `read_arguments` finds them."""
    arguments = read_arguments(path)
    with naming(str(path)):
        return Instances(**arguments)


def read_arguments(path: str | Path) -> dict[str, Any]:
    """Read ``features`` and any of ``labels``, ``decisions`` and ``masses``, and never a pickle.

    An array named like ``context.capacity`` is that entry of the context.
    """
    known = ["features", "labels", "decisions", "masses"]
    try:
        with Path(path).expanduser().open("rb") as file, NpzFile(file, allow_pickle=False) as npz:
            arrays = dict(npz)
    except Exception as error:  # damage surfaces as almost any kind of exception
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as NPZ: {reason}. {_REMEDY}") from error
    context = {n.removeprefix(_CONTEXT): arrays.pop(n) for n in [*arrays] if n.startswith(_CONTEXT)}
    if "features" not in arrays or arrays.keys() - known:
        raise InputError(
            f"{path} holds {', '.join(arrays) or 'no arrays'}. It needs features, and may have "
            f"{', '.join(known[1:])} and {_CONTEXT}NAME. {_REMEDY}"
        )
    return {**arrays, "context": context or None}
