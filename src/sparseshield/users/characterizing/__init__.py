"""Figure 1 and Table 1 of the paper, for any labelled users."""
