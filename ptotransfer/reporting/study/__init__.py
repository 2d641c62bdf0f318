"""A study's results as text, figures, an HTML page and W&B runs."""
