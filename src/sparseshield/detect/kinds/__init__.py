"""A file for each kind of saved detector. Each has `load(folder, manifest, name)`."""
