"""EPC-map from end to end."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from funnelfold.evidence.epc_map.decoys import Consensus, Decoys, local_within
from funnelfold.evidence.epc_map.evolution import with_couplings
from funnelfold.evidence.epc_map.physics import RARE, Window
from funnelfold.evidence.epc_map.potential import composition, contact_potential
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import Floats

USUAL = 0.995, 0.86, 0.47, 0.42, 0.1  # the share of corpus pairs that touch, 1 to 5 residues apart


def physical_logits(
    sequence: str,
    decoys: Sequence[Decoys],
    local: LocalStructure,
    msa: Msa | None,
    dispatcher: Dispatcher = SERIAL,
) -> Floats:
    """(L, L) log odds. A pair gets the mean over the windows that hold it, or else the potential alone."""
    shares = composition(sequence, msa)
    potential = contact_potential(shares, local)
    changes, windows = np.zeros_like(potential), np.zeros_like(potential)
    for sample in decoys:
        span = sample.span
        consensus = Consensus.of(sequence[span], sample)
        window = Window(shares[span], local_within(local, span), potential[span, span], consensus)
        change = np.triu(logit(consensus.frequency.clip(RARE, 1 - RARE)), 1)  # stays for the nearest pairs
        change[window.pairs] = window.corrections(window.verdicts(dispatcher))
        changes[span, span] += change + change.T
        windows[span, span] += 1
    for separation, share in enumerate(USUAL, 1):
        i = np.flatnonzero(windows.diagonal(separation) == 0)
        changes[i, i + separation] = changes[i + separation, i] = logit(share)
    return potential + changes / windows.clip(min=1)


def predict_contacts(
    sequence: str,
    decoys: Sequence[Decoys],
    local: LocalStructure,
    msa: Msa | None = None,
    couplings: Floats | None = None,
    dispatcher: Dispatcher = SERIAL,
) -> Floats:
    """(L, L) probabilities that CB atoms (CA for Gly) lie within 8 Å; symmetric, with a zero diagonal.

    `decoys` come from `prediction.epc_decoys.sample_decoys`, `local` from `evidence.secondary`, and
    `couplings` from `evidence.coevolution` on the same `msa`. With no decoys, the contact potential stands in
    for them.
    """
    logits = physical_logits(sequence, decoys, local, msa, dispatcher)
    if couplings is not None:
        if msa is None:
            raise ValueError("Couplings need their alignment, which says how far to trust them.")
        logits = with_couplings(logits, couplings, msa)
    probabilities = expit(logits)
    np.fill_diagonal(probabilities, 0)
    return probabilities
