"""Watching a model on data that it was not trained on: shift, regret and its estimate."""
