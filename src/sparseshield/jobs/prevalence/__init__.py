"""`prevalence`: the share of harmful posts, from scores and from a labelled sample."""
