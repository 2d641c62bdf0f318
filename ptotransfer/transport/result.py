"""What every transport solver returns."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Transport:
    """The answer to ``min <P, C>`` over couplings ``P`` of the masses ``a`` and ``b``.

    Attributes:
        value: The unregularised cost. It equals ``lower``.
        lower: ``a @ source_potential + b @ target_potential``, at most the exact cost.
        upper: The cost of ``coupling``, at least the exact cost.
        solver: ``"exact"`` or ``"sinkhorn"``: the solver whose answer this is.
        coupling: ``(n, m)``, with the masses as its marginals.
        source_potential: ``u``, ``(n,)``, with ``u[i] + v[j] <= C[i, j]`` for every pair.
        target_potential: ``v``, ``(m,)``. The constant that ``u`` and ``v`` can trade is fixed
            by ``a @ u == 0``, so ``b * v`` splits ``value`` among the target's rows.
        notes: Sentences for the user on anything unusual about the solve.
    """

    value: float
    lower: float
    upper: float
    solver: str
    coupling: csr_array = field(repr=False)
    source_potential: Floats = field(repr=False)
    target_potential: Floats = field(repr=False)
    notes: tuple[str, ...] = ()


class SparsePlan(NamedTuple):
    """What an exact solver found: the edges that carry mass, and the potentials that prove it.

    Attributes:
        sources: Each edge's row, ``(e,)``. ``targets``, ``masses`` and ``costs`` go with it.
        u: The rows' potentials ``(n,)``.
        v: The columns' potentials ``(m,)``.
        reach: The largest cost that entered the solver's sums, which sets its rounding error.
    """

    sources: NDArray[np.intp]
    targets: NDArray[np.intp]
    masses: Floats
    costs: Floats
    u: Floats
    v: Floats
    reach: float

    @property
    def value(self) -> float:
        """The plan's cost."""
        return float(self.masses @ self.costs)

    def turned(self) -> "SparsePlan":
        """Return the plan for the transposed cost."""
        return self._replace(sources=self.targets, targets=self.sources, u=self.v, v=self.u)

    def result(self, a: Floats) -> Transport:
        """Return the plan as an answer, where the rows' masses are ``a``."""
        shape, value, shift = (len(self.u), len(self.v)), self.value, a @ self.u
        coupling = csr_array((self.masses, (self.sources, self.targets)), shape=shape)
        return Transport(value, value, value, "exact", coupling, self.u - shift, self.v + shift)
