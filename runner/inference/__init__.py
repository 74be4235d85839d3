"""From a model and answers to parameters: the grid, the table, the posterior and its summaries."""
