"""The engine, which takes events and verdicts and gives decisions."""
