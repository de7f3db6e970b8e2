"""Models against experiment: NOEs, crystallography and dynamics."""
