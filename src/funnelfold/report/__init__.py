"""Figures from typed results."""
