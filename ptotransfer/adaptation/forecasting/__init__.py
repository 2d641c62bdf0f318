"""Orders for dated rows: from day zero, and from each day's fresh sales, with no retraining.

`forecaster.py` is the place to start. It trains the `members` on `episodes`, and their
`combination` on sources that were left out.
"""

from ptotransfer.adaptation.forecasting.censoring import fill_sold_out
from ptotransfer.adaptation.forecasting.forecaster import RANGE, Forecast, Forecaster, why_not
from ptotransfer.adaptation.forecasting.prior import Prior, target_prior
from ptotransfer.adaptation.forecasting.rules import seasonal_rule, track_level
from ptotransfer.adaptation.forecasting.series import KEPT_ROWS, Series, check_lead_time

__all__ = [
    "KEPT_ROWS",
    "RANGE",
    "Forecast",
    "Forecaster",
    "Prior",
    "Series",
    "check_lead_time",
    "fill_sold_out",
    "seasonal_rule",
    "target_prior",
    "track_level",
    "why_not",
]
