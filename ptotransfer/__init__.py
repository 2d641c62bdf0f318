"""Decision-focused transfer learning: which dataset should a model learn from, and will it help?

``__init__.pyi`` lists the public names. Each is imported on first use, so ``import ptotransfer``
costs nothing and computing a distance never loads Lightning.
"""

import re
from importlib import import_module
from pathlib import Path

__version__ = "0.2.0"

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_HOMES = {name: home for home, name in re.findall(r"from (\S+) import \W*(\w+) as", _STUB)}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
