"""The RBO Aleph paper's grid of pipeline variants: running it, and comparing what comes out."""
