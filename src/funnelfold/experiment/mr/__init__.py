"""Molecular replacement. `search.py` reads in the order of the work.

N is the number of reflections, and S that of the symmetry operations without lattice centring. The length of
a scattering vector, s, is 1/d. Structure factors are normalised, and complex64.
"""
