"""The live service: events in, decisions and re-ranked feeds out."""
