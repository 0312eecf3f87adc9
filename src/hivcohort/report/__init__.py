"""Templates and the shared look of figures. The report reads results and fits nothing."""
