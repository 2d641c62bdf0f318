"""Replaying `transfer` on past rows: each domain in turn plays a new target before a cut date."""
