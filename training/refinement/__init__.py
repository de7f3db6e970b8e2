"""Fitting the networks that judge and refine models."""
