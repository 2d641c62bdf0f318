"""The memory budget of a solve, and the limits of the machine."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from ptotransfer.errors import InputError, check_number, option

DEFAULT_MEMORY_GB = 1.0

_GB = 1e9
_NEGLIGIBLE = 2**25  # Bytes; asking the system about so few would cost more than the work.


def fits(needed_bytes: float, memory_gb: float) -> bool:
    """Whether ``needed_bytes`` are within both the budget and what the machine can give."""
    if needed_bytes > check_number(memory_gb, option("memory_gb"), positive=True) * _GB:
        return False
    return needed_bytes <= _NEGLIGIBLE or needed_bytes <= available_bytes()


def require_memory(needed_bytes: float, memory_gb: float, work: str, alternative: str) -> None:
    """Refuse ``work`` before it starts if it would not fit."""
    if fits(needed_bytes, memory_gb):
        return
    require_available(needed_bytes, work, alternative)
    raise InputError(
        f"{work} needs about {_gigabytes(needed_bytes)}, over the budget of {memory_gb:g} GB.",
        argument="memory_gb",
        remedy=f"Raise {option('memory_gb')}, or {alternative}.",
    )


def require_available(needed_bytes: float, work: str, alternative: str) -> None:
    """Refuse ``work`` if the machine cannot hold it under any budget."""
    if needed_bytes > _NEGLIGIBLE and needed_bytes > (available := available_bytes()):
        raise InputError(
            f"{work} needs about {_gigabytes(needed_bytes)}, and this process can get only "
            f"{_gigabytes(available)} more, whatever {option('memory_gb')} allows.",
            remedy=f"Give it more memory, or {alternative}.",
        )


def sampling_advice() -> str:
    """The alternative to a distance that does not fit."""
    return f"estimate it from a sample with {option('max_instances')}"


def available_bytes() -> float:
    """Return how far this process may grow, under a container's limit and ``ulimit -v`` too.

    Other processes' use is left out, so that the answer does not change from run to run. Only
    Linux is asked; elsewhere the budget alone decides.
    """
    if sys.platform != "linux":
        return math.inf
    import resource

    page = resource.getpagesize()
    pages = Path("/proc/self/statm").read_text().split()
    mapped, resident, files = (int(count) * page for count in pages[:3])
    total = os.sysconf("SC_PHYS_PAGES") * page
    with suppress(OSError, ValueError):  # Outside a container the file is absent, or says "max".
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    addresses = resource.getrlimit(resource.RLIMIT_AS)[0]
    unmapped = math.inf if addresses == resource.RLIM_INFINITY else addresses - mapped
    return max(0, min(total - (resident - files), unmapped))


def _gigabytes(count: float) -> str:
    return f"{count / _GB:.3g} GB" if count < 100 * _GB else f"{count / _GB:,.0f} GB"
