"""What the benchmarks share: a row of results, a timer and a memory gauge."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the printed table. Every cell is text that carries its own unit."""

    work: str
    ours: str
    peer: str = ""
    ratio: str = ""


def compare(work: str, ours: float, peer_name: str, peer: float) -> Row:
    """A row for two timings, in seconds, of the same work."""
    ratio = peer / ours
    shown = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"
    return Row(work, duration(ours), f"{duration(peer)} ({peer_name})", shown)


def duration(seconds: float) -> str:
    """A time to three figures, in the unit that suits it."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """The least wall time of several calls: the one that other programs disturbed least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@dataclass(frozen=True)
class Usage:
    """What a fresh process used, start-up included, and what it printed."""

    seconds: float
    peak_gb: float
    output: str

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.peak_gb:.2f} GB"

    def against(self, smaller: "Usage") -> str:
        """The same, with its growth over a smaller job."""
        slower, larger = self.seconds / smaller.seconds, self.peak_gb / smaller.peak_gb
        return f"{self} ({slower:.1f}× the time, {larger:.1f}× the memory)"


def run_python(arguments: Sequence[object], folder: object = None) -> Usage:
    """Run ``python ARGUMENTS`` in a fresh process, and measure its time and peak memory."""
    # Linux starts a child's peak at its parent's size, so a small process stands between.
    gauge = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[2:]); "
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss; "
        "open(sys.argv[1], 'w').write(str(peak)); sys.exit(status)"
    )
    unit = 1 if sys.platform == "darwin" else 1024
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [sys.executable, "-Sc", gauge, peak.name, sys.executable, *map(str, arguments)]
        start = time.perf_counter()
        output = subprocess.check_output(command, cwd=folder and os.fspath(folder), text=True)
        return Usage(time.perf_counter() - start, int(peak.read()) * unit / 1e9, output)
