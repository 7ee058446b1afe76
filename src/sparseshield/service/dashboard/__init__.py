"""The moderators' dashboard: one page without data, whose script fetches views that are rendered here."""
