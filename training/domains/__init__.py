"""Fitting the models of `evidence.domains`."""
