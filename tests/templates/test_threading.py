from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.templates.aligner import Aligner, _align
from funnelfold.templates.choice import hits_in
from funnelfold.templates.given import NOTHING_GIVEN
from funnelfold.templates.hmm import aligned_pairs
from funnelfold.templates.probe import LEAST_SEPARATION, SHELLS
from funnelfold.templates.scan import scan_library
from funnelfold.templates.search import WINDOW, TemplateSearch
from funnelfold.templates.template import Hit
from funnelfold.templates.threaders import THREADERS, candidates, thread_library
from training.templates.forest import export


def gap_cost(skipped, opening, extension):
    return opening + extension * (skipped - 1) if skipped else 0


def best_local_score(scores, opening, extension):
    """Every earlier pair is tried as the one before."""

    @cache
    def ending_at(j, i):
        before = (
            ending_at(m, k) - gap_cost(j - m + i - k - 2, opening, extension)
            for m in range(j)
            for k in range(i)
        )
        return scores[j, i] + max([0, *before])

    return max(0, *(ending_at(*cell) for cell in np.ndindex(scores.shape)))


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 9))
def test_the_alignment_is_the_best_one_and_earns_its_score(seed, rows, columns):
    scores = np.random.default_rng(seed).normal(0, 2, (rows, columns)).astype(np.float32)
    partners, score = _align(scores, np.full(rows + 1, 1.5, np.float32), 0.25)
    assert score == pytest.approx(best_local_score(scores, 1.5, 0.25), abs=1e-4)
    j = np.flatnonzero(partners >= 0)
    assert (np.diff(partners[j]) > 0).all()
    costs = sum(gap_cost(x, 1.5, 0.25) for x in np.diff(j) + np.diff(partners[j]) - 2)
    assert scores[j, partners[j]].sum() - costs == pytest.approx(score, abs=1e-4)


def test_rows_of_an_alignment_become_pairs():
    query, subject = aligned_pairs("AC-DE.F", "A-KDEgF", (10, 3))
    assert (query.tolist(), subject.tolist()) == ([10, 12, 13, 14], [3, 5, 6, 8])


def test_pair_scores_sum_the_odds_of_each_neighbour(protein, template, probe_of, true_geometry):
    probe, every = probe_of(protein.sequence, true_geometry(protein)), np.arange(len(protein))
    scores = Aligner(probe, template).pair_scores(Hit(template, every, every, ""))
    distances = np.linalg.norm(template.cb[:, None] - template.cb, axis=-1)
    for j, i in (20, 20), (20, 23), (50, 8):
        expected = sum(
            probe.by_distance[k, SHELLS.searchsorted(distances[j, k]), i]
            for k in every
            if distances[j, k] < SHELLS[-1] and abs(j - k) >= LEAST_SEPARATION and (j - k) * (i - k) > 0
        )
        assert scores[j, i] == pytest.approx(expected, abs=1e-3)


def test_the_scan_finds_a_relative_across_gaps_in_both_chains(protein, library, probe_of, mutated):
    sequence = mutated(protein.sequence, 0.4)
    gapped = probe_of(sequence[:25] + "GSGNGS" + sequence[25:45] + sequence[48:])
    scores = scan_library(gapped, library, SERIAL)
    assert scores.argmax() == library.index("1cc8A")
    assert scores.max() > 1.3 * scan_library(probe_of(sequence[:25]), library, SERIAL).max()


def test_every_threader_finds_a_relative_and_aligns_it(protein, library, probe_of, mutated, true_geometry):
    probe = probe_of(mutated(protein.sequence, 0.5), true_geometry(protein))
    found = candidates(thread_library(probe, library, 1, SERIAL), 1)
    assert [hit.threader for _, hit in found] == list(THREADERS)
    for _, hit in found:
        assert hit.template.name == "1cc8A"
        assert (hit.query == hit.subject).sum() > 0.7 * len(protein)


def test_predicted_structure_alone_finds_the_fold_of_an_unrelated_sequence(
    protein, library, probe_of, mutated, true_geometry
):
    local = probe_of(protein.sequence).local
    probe = replace(probe_of(mutated(protein.sequence, 1), true_geometry(protein)), local=local)
    best = TemplateSearch(library, 1, 0.4, SERIAL).find(probe, NOTHING_GIVEN)[0]
    assert (best.role, best.hit.template.name, best.hit.threader) == ("lead", "1cc8A", "contacts")
    assert (best.hit.query == best.hit.subject).sum() > 0.9 * len(protein)


@pytest.mark.parametrize(("cap", "found"), [(1, True), (0.8, True), (0.4, False)])
def test_the_identity_cap_keeps_a_close_relative_out(protein, library, probe_of, mutated, cap, found):
    choices = TemplateSearch(library, cap, 0.4, SERIAL).find(
        probe_of(mutated(protein.sequence, 0.4)), NOTHING_GIVEN
    )
    assert choices
    assert any(each.hit.template.name == "1cc8A" for each in choices) == found


def test_two_domains_get_a_lead_each_on_any_number_of_threads(protein, library, probe_of):
    other = next(k for k in range(len(library)) if 100 < library.lengths[k] < 140)
    probe = probe_of(protein.sequence + "GGSGG" + library.sequence(other))
    one, two = (TemplateSearch(library, 1, 0.55, Dispatcher(n)).find(probe, NOTHING_GIVEN) for n in (1, 2))
    leads = {hit.template.name: hit for hit in hits_in(one, "lead")}
    assert set(leads) == {"1cc8A", library.ids[other]}
    assert leads["1cc8A"].query.max() < len(protein) + 5 <= np.median(leads[library.ids[other]].query)
    assert [(x.role, x.hit.merit) for x in one] == [(x.role, x.hit.merit) for x in two]


def test_a_template_longer_than_a_window_is_aligned_in_one_piece(library, probe_of):
    longest = library.lengths.argmax()
    assert library.lengths[longest] > WINDOW + 100
    choices = TemplateSearch(library, 1, 0.55, SERIAL).find(
        probe_of(library.sequence(longest)), NOTHING_GIVEN
    )
    assert [len(hit) for hit in hits_in(choices, "lead")] == [pytest.approx(library.lengths[longest], abs=2)]


def test_a_library_of_one_short_chain_and_a_query_of_unknown_residues_give_no_template(library, probe_of):
    tiny = library.subset(np.arange(len(library)) == library.lengths.argmin())
    for source in tiny, library:
        choices = TemplateSearch(source, 1, 0.55, SERIAL).find(probe_of("X" * 60), NOTHING_GIVEN)
        assert not hits_in(choices, "lead", "support")


def test_the_exported_forest_predicts_as_scikit_learn_does():
    features = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    truth = np.column_stack([np.sin(features[:, 0]), features[:, 1] > features[:, 2]])
    model = RandomForestRegressor(7, min_samples_leaf=3, random_state=0).fit(features[:200], truth[:200])
    assert export(model)(features[200:]) == pytest.approx(model.predict(features[200:]), abs=1e-3)
