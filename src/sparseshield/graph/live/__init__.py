"""The influence graph, kept up to date in place as events come and go."""
