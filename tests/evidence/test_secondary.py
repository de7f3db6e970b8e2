import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funnelfold.evidence import secondary
from funnelfold.evidence.secondary import local_from_secondary, predict_local
from funnelfold.evidence.small_networks import load_weights
from funnelfold.library.library import Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.msa import GAP, Msa
from funnelfold.protein.residues import ALPHABET, residue_types

HELICAL, EXTENDED = "SPEEELLKKAEELLKRAEEAAKRGD", "GKTVTVEVRGDKVTVTVNGKEYTFE"


@settings(max_examples=25)
@given(st.text(ALPHABET, min_size=1, max_size=40))
def test_every_sequence_gets_probabilities(sequence):
    local = predict_local(sequence)
    for chances in (local.secondary, local.torsions, local.burial):
        assert chances.dtype == np.float32 and chances.min() > 0
        assert chances.reshape(len(sequence), -1).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_it_beats_the_propensities_on_real_chains():
    library, right = Library.packaged(), []
    for k in range(0, len(library), 700):
        both = predict_local(library.sequence(k)), local_from_sequence(library.sequence(k))
        right.append([x.secondary.argmax(axis=1) == library.secondary[library.span(k)] for x in both])
    network, propensities = np.hstack(right).mean(axis=1)
    assert network > max(0.68, propensities + 0.05)


def test_chains_laid_end_to_end_do_not_see_each_other():
    weights = load_weights(secondary.WEIGHTS)
    parts = [secondary.lay_out(residue_types(x)) for x in (HELICAL, EXTENDED)]
    together = secondary.network(weights, *map(np.concatenate, zip(*parts, strict=True)))
    alone = secondary.network(weights, *parts[0])
    np.testing.assert_allclose(together[: len(HELICAL)], alone[: len(HELICAL)], atol=1e-4)


def test_homologues_vote_only_where_they_have_residues():
    homologue = residue_types(EXTENDED).copy()
    homologue[:6] = GAP
    msa = Msa(HELICAL, np.stack([residue_types(HELICAL), homologue]))
    alone, voted = predict_local(HELICAL).secondary, predict_local(HELICAL, msa).secondary
    np.testing.assert_allclose(voted[:6], alone[:6], atol=1e-6)
    assert voted[10:, 1].mean() > 2 * alone[10:, 1].mean()


@pytest.mark.parametrize("sequence", [HELICAL, "X" * 20 + "AC"])
def test_an_alignment_of_the_query_alone_changes_nothing(sequence):
    msa = Msa(sequence, residue_types(sequence)[None])
    np.testing.assert_array_equal(predict_local(sequence, msa).torsions, predict_local(sequence).torsions)


def test_torsions_follow_another_predictors_states():
    helix, strand = (local_from_secondary(HELICAL, np.tile(row, (len(HELICAL), 1))) for row in np.eye(3)[:2])
    negative_psi = slice(10, 18)  # -80 to 0 degrees
    assert helix.torsions[4:-4, :, negative_psi].sum(axis=(1, 2)).min() > 0.85
    assert strand.torsions[4:-4, :, negative_psi].sum(axis=(1, 2)).max() < 0.3
    assert strand.secondary.min() > 0
