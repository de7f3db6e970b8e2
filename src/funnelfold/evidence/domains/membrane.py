"""Signal peptides and membrane helices, by rules on hydrophobicity."""

import numpy as np
from numpy.typing import NDArray

# The cost in kcal/mol of a residue in the middle of a membrane helix (Hessa et al. 2005).
INSERTION = {
    "A": 0.11, "C": -0.13, "D": 3.49, "E": 2.68, "F": -0.32, "G": 0.74, "H": 2.06,
    "I": -0.60, "K": 2.71, "L": -0.55, "M": -0.10, "N": 2.05, "P": 2.23, "Q": 2.36,
    "R": 2.58, "S": 0.84, "T": 0.52, "V": -0.31, "W": 0.30, "Y": 0.68, "X": 2.0,
}  # fmt: skip
# A helix's residues by their depth: the last turn at each end lies among the lipids' heads.
DEPTHS = np.interp(np.arange(21), [0, 4, 16, 20], [0.2, 1, 1, 0.2])
ANCHOR, CERTAIN, PUTATIVE = 0.0, 2.0, 6.0  # kcal/mol for a helix; no signal peptide is as cheap as an anchor

# Von Heijne's rule: small residues stand one and three places before the cleavage.
LAST = {"A": 3.0, "G": 2.0, "S": 2.0, "C": 1.5, "T": 0.5, "Q": 0.0}
THIRD_LAST = {"A": 2.0, "V": 2.0, "C": 1.5, "S": 1.5, "T": 1.5, "G": 1.0, "I": 0.5, "L": 0.5}
SIGNAL_LENGTHS = range(15, 41)
CORE, GAPS = 9, range(3, 10)  # residues in the hydrophobic core, and from it to the cleavage
USUAL_GAP, GAP_COST = 6, 0.3  # for each residue more or less
USUAL_LENGTH, LENGTH_COST = 25, 0.15  # for each residue more
LEAST_SIGNAL = 4.0


def insertion_costs(sequence: str) -> NDArray[np.float64]:
    return np.array([INSERTION[letter] for letter in sequence])


def _helix_costs(sequence: str) -> NDArray[np.float64]:
    """Of the helix that would start at each residue."""
    return np.correlate(np.append(insertion_costs(sequence), np.full(len(DEPTHS), np.inf)), DEPTHS)


def membrane_helices(sequence: str, start: int = 0) -> list[slice]:
    """The cheapest windows from `start` on. Putative helices count only in a chain with a certain one."""
    costs, helices = _helix_costs(sequence), list[slice]()
    costs[:start] = np.inf
    while costs.min() <= (PUTATIVE if helices else CERTAIN):
        best = int(costs.argmin())
        helices.append(slice(best, best + len(DEPTHS)))
        costs[max(best - len(DEPTHS) + 1, 0) : best + len(DEPTHS)] = np.inf
    return sorted(helices, key=lambda helix: helix.start)


def _signal_score(sequence: str, site: int, gap: int) -> float:
    """For a cleavage before `site`, with the core ending `gap` residues earlier."""
    last, third_last, start = sequence[site - 1], sequence[site - 3], site - gap - CORE
    if start < 1 or last not in LAST or third_last not in THIRD_LAST or "P" in sequence[site - 3 : site + 1]:
        return -np.inf
    charge = sum((letter in "KR") - (letter in "DE") for letter in sequence[:start])
    return (
        LAST[last]
        + THIRD_LAST[third_last]
        + min(charge, 1)
        - sum(INSERTION[letter] for letter in sequence[start : start + CORE])
        - GAP_COST * abs(gap - USUAL_GAP)
        - LENGTH_COST * max(site - USUAL_LENGTH, 0)
    )


def signal_peptide(sequence: str) -> int:
    """Its length, or 0: a methionine, a head that is not acidic, a hydrophobic core and a cleavage site."""
    sites = [site for site in SIGNAL_LENGTHS if site < len(sequence)]
    if not sites or sequence[0] != "M":
        return 0
    score, site = max((_signal_score(sequence, site, gap), site) for site in sites for gap in GAPS)
    return site if score >= LEAST_SIGNAL and _helix_costs(sequence)[: site - CORE].min() > ANCHOR else 0
