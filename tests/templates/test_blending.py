from dataclasses import replace

import numpy as np
import pytest

from funnelfold.protein.geometry import OMEGA
from funnelfold.protein.pair_geometry import BIN_COUNTS, measure_pairs
from funnelfold.templates.blending import blend_templates
from funnelfold.templates.modelling import copied_torsions
from funnelfold.templates.template import Hit, Template


def whole(template, **changes):
    return Hit(template, np.arange(len(template)), np.arange(len(template)), "", **changes)


def likelihood(geometry, structure):
    bins = measure_pairs(structure).ca[*geometry.pairs.T]
    return np.log(geometry.ca[np.arange(len(bins)), bins] + 1e-4).mean()


@pytest.fixture(scope="module")
def vague(protein, true_geometry):
    sharp = true_geometry(protein)
    return replace(
        sharp, **{name: 0.2 * x + 0.8 * x.mean(axis=0) for name in BIN_COUNTS for x in [getattr(sharp, name)]}
    )


@pytest.fixture(scope="module")
def wrong(library, protein):
    other = Template.from_library(library, int(np.flatnonzero(library.lengths > 150)[0]))
    return Hit(other, np.arange(len(protein)), np.arange(len(protein)), "", fidelity=0.4)


def test_a_right_template_sharpens_a_vague_prediction(protein, template, probe_of, mutated, vague):
    probe = probe_of(mutated(protein.sequence, 0.7), vague)
    geometry, local = blend_templates(probe, [whole(template, fidelity=0.85)])
    assert likelihood(geometry, protein) > likelihood(vague, protein) + 0.4
    for name in BIN_COUNTS:
        assert getattr(geometry, name).sum(axis=-1) == pytest.approx(1, abs=1e-3)
    assert local.torsions.sum(axis=(1, 2)) == pytest.approx(1, abs=1e-3)
    truth = np.arange(len(protein)), template.secondary
    assert local.secondary[truth].mean() > probe.local.secondary[truth].mean()


def test_a_wrong_template_leaves_a_sure_prediction_alone_unless_it_is_insisted_on(
    protein, probe_of, true_geometry, wrong
):
    probe = probe_of(protein.sequence, true_geometry(protein))
    before = likelihood(probe.geometry, protein)
    assert likelihood(blend_templates(probe, [wrong])[0], protein) > before - 0.1
    assert likelihood(blend_templates(probe, [replace(wrong, insistence=0.9)])[0], protein) < before - 1


def test_without_a_network_only_the_covered_pairs_are_known(protein, template, probe_of):
    kept = np.r_[5:30, 40:60]
    geometry, _ = blend_templates(
        probe_of(protein.sequence), [Hit(template, kept, kept, "", fidelity=0.9, insistence=0.95)]
    )
    assert len(geometry.pairs) == 45 * 44 / 2
    assert np.isin(geometry.pairs, kept).all()
    assert (geometry.ca.argmax(axis=1) == measure_pairs(protein).ca[*geometry.pairs.T]).mean() > 0.9


def test_torsions_are_copied_only_where_the_query_can_have_them(protein, template):
    kept, torsions = np.r_[0:30, 35 : len(protein)], template.torsions.copy()
    torsions[10, OMEGA] = torsions[20, OMEGA] = 0
    sequence = protein.sequence[:11] + "A" + protein.sequence[12:21] + "P" + protein.sequence[22:]
    copied = copied_torsions(Hit(replace(template, torsions=torsions), kept, kept, ""), sequence)
    assert np.isnan(copied[29:36]).all()
    assert np.isnan(copied[10, OMEGA])
    assert copied[20, OMEGA] == 0
    assert copied[2:10] == pytest.approx(torsions[2:10])
