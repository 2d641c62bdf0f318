"""Which source to learn from: rules that score sources, and how sure the order is."""
