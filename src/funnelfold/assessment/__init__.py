"""Statistics over many groups and targets, on tidy tables."""
