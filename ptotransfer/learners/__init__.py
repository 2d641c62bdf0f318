"""Learners: each trains one kind of model, behind one protocol."""
