"""Does a distance predict transfer? Train on every source, and see."""
