"""The refinement pipeline."""
