"""From a table to a model for one target: rank, train the candidates, choose, check and save."""
