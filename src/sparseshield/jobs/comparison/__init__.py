"""Methods against budgets, on the same cascades."""
