"""The experiments of the Sparse Shield paper: sections 4.3 and 4.4, Figures 2 to 8."""
