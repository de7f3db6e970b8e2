"""What a distant homologue is likely to have at each position, with no alignment to show it."""

import numpy as np
from scipy.special import log_softmax, softmax

from funnelfold.protein.msa import blosum62
from funnelfold.protein.residues import UNKNOWN, residue_types
from funnelfold.protein.structure import Floats

# Fitted to pairs of `train` chains about 35% identical. The language model sees the residue that it predicts,
# so its vote for that one is discounted.
SUBSTITUTION, CONTEXT, SEEN = 0.36, 0.47, -1.74


def substitution_profile(sequence: str) -> Floats:
    """(L, 20) from BLOSUM62 alone."""
    return np.vstack(blosum62(), dtype=np.float32)[residue_types(sequence)]


def homologue_profile(sequence: str, logits: Floats) -> Floats:
    """(L, 20) from the language model's (L, 20) logits for the unmasked sequence."""
    background, own = np.log(blosum62()[1]), np.eye(UNKNOWN + 1)[residue_types(sequence), :UNKNOWN]
    context = log_softmax(logits, axis=1) - background
    substitution = np.log(substitution_profile(sequence)) - background
    odds = SUBSTITUTION * substitution + CONTEXT * context + SEEN * own
    return softmax(background + odds, axis=1).astype(np.float32)
