"""`drift`: later windows against a reference period, to tell whether to retrain."""
