"""Who will pass a post on, and when: learnt from the community's own past."""
