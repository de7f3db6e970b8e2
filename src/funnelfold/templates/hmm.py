"""The profile HMM search, by HMMER."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.residues import ALPHABET
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Indices

# HMMER's filters pass this share of unrelated chains. They are opened, since the forest judges the hits.
FILTERS = {"F1": 0.03, "F2": 0.005, "F3": 0.003}
MOST_EXPECTED = 100  # hits by chance


class Match(NamedTuple):
    chain: int
    query: Indices
    subject: Indices
    bits: float


def aligned_pairs(query_row: str, subject_row: str, starts: tuple[int, int]) -> tuple[Indices, Indices]:
    """The indices that two rows of an alignment pair, given the index of each row's first residue."""
    present: NDArray[np.bool_] = np.array([[x not in ".-" for x in row] for row in (query_row, subject_row)])
    indices = (present.cumsum(axis=1) - 1 + np.array(starts)[:, None])[:, present.all(axis=0)]
    return indices[0], indices[1]


def search_hmm(probe: Probe, subjects: Iterable[NDArray[np.uint8]]) -> list[Match]:
    """The best domain of each hit among chains of residue types, best first."""
    from pyhmmer import easel, plan7

    alphabet = easel.Alphabet.amino()
    background = plan7.Background(alphabet)
    query = easel.TextSequence(name="query", sequence=probe.sequence).digitize(alphabet)
    model: Any = plan7.Builder(alphabet).build(query, background)[0]
    np.asarray(model.match_emissions)[1:] = probe.profile
    model.set_composition()
    codes = np.array([alphabet.symbols.index(letter) for letter in ALPHABET], np.uint8)
    chains = easel.DigitalSequenceBlock(
        alphabet,
        (
            easel.DigitalSequence(alphabet, name=str(k), sequence=codes[types])
            for k, types in enumerate(subjects)
        ),
    )
    pipeline = plan7.Pipeline(alphabet, background, E=MOST_EXPECTED, **FILTERS)  # type: ignore[arg-type]
    matches = []
    for hit in pipeline.search_hmm(model, chains).reported:
        if len(hit.domains):
            found = hit.best_domain.alignment
            starts = found.hmm_from - 1, found.target_from - 1
            pairs = aligned_pairs(found.hmm_sequence, found.target_sequence, starts)
            matches.append(Match(int(hit.name), *pairs, hit.best_domain.score))
    return sorted(matches, key=lambda match: -match.bits)
