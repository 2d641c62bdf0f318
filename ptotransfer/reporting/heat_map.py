"""A table of numbers as colours."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ptotransfer.reporting import text
from ptotransfer.reporting.style import INK, figure

_MOST_NAMES = 60
_MOST_COLUMNS_WITH_NUMBERS = 14


def heat_map(values: pd.DataFrame, title: str) -> Figure:
    """Non-negative values, darker where larger, under the names of the frame's axes."""
    rows, columns = values.shape
    numbered = columns <= _MOST_COLUMNS_WITH_NUMBERS and rows <= _MOST_NAMES
    width = 3.2 + min(columns, _MOST_NAMES) * (0.55 if numbered else 0.18)
    height = 1.9 + min(rows, _MOST_NAMES) * (0.26 if numbered else 0.18)
    cells = values.to_numpy(dtype=float)
    # One far domain would otherwise leave all the others the same pale colour.
    darkest = float(np.quantile(cells, 0.95, method="higher")) or cells.max() or 1.0
    with figure(max(width, 5.5), height) as drawn:
        axes = drawn.subplots()
        image = axes.imshow(cells, cmap="Blues", vmin=0, vmax=darkest, aspect="auto")
        axes.set(title=title, xlabel=values.columns.name, ylabel=values.index.name)
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(*_ticks(values.columns), **(slant if numbered else {"rotation": 90}))
        axes.set_yticks(*_ticks(values.index))
        axes.tick_params(length=0, labelsize=9)
        axes.spines[:].set_visible(False)
        if not numbered:
            drawn.colorbar(image, extend="max" if cells.max() > darkest else "neither", aspect=30)
        for (row, column), value in np.ndenumerate(cells) if numbered else ():
            color = "white" if value > 0.6 * darkest else INK
            shown = f"{value:.2f}" if value < 100 else text.number(value, 2)
            axes.text(column, row, shown, ha="center", va="center", fontsize=8, color=color)
    return drawn


def _ticks(names: pd.Index) -> tuple[range, list[str]]:
    positions = range(0, len(names), 1 + (len(names) - 1) // _MOST_NAMES)
    return positions, [text.short_name(names[position]) for position in positions]
