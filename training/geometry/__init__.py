"""Training of the geometry network: `python -m training.geometry DATA large|small CACHE`."""
