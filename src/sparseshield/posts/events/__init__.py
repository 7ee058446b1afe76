"""Posts, interactions and deletions as one series of numeric events, and the rules that say what each one changes."""
