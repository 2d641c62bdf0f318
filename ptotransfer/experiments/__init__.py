"""Experiments that run many trainings or comparisons: `backtest`, `study` and `drift`."""
