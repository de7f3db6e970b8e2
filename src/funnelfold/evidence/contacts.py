"""From contact probabilities to restraints."""

import numpy as np

from funnelfold.protein.restraints import CONTACT_DEPTH, Restraints, lorentz_contacts
from funnelfold.protein.structure import Floats

LEAST_SEPARATION = 6
CONTACTS_PER_RESIDUE = 3  # weighted by probability, so many do better than the paper's list
EQUAL_PER_RESIDUE = 1.5  # as in RBO Aleph


def contact_restraints(sequence: str, probabilities: Floats, equal: bool = False) -> Restraints:
    """Lorentz restraints for the likeliest pairs of an (L, L) map, as deep as they are likely or `equal`."""
    first, second = np.nonzero(np.triu(probabilities, LEAST_SEPARATION))
    count = round((EQUAL_PER_RESIDUE if equal else CONTACTS_PER_RESIDUE) * len(sequence))
    likeliest = np.argsort(-probabilities[first, second], kind="stable")[:count]
    pairs = np.stack([first, second], axis=1)[likeliest]
    return lorentz_contacts(sequence, pairs, CONTACT_DEPTH * (1 if equal else probabilities[*pairs.T]))
