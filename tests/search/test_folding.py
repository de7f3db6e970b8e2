from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from funnelfold.energy.coarse.model import Weights, coarse_model
from funnelfold.evidence.contacts import contact_restraints
from funnelfold.evidence.guides import make_guides
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.progress import Progress
from funnelfold.protein.superposition import rmsd_matrix
from funnelfold.scores.rigid import gdt, tm_score
from funnelfold.search.annealing import Decoy, anneal
from funnelfold.search.folding import Budget, model_based_search, monte_carlo_search
from funnelfold.search.hybrid import Rounds, choose_parents, hybrid_search
from funnelfold.search.moves import insert_fragments, recombine
from funnelfold.search.schedule import Problem, starting_torsions
from funnelfold.selection.clusters import cluster_decoys
from funnelfold.selection.ranking import DISTINCT_RMSD, SCORES, choose_finalists

BUDGET = Budget(population=16, length=0.5, funnels=4, refined_per_funnel=2)
ROUNDS = Rounds(founders=6, rounds=2, runs=6, patience=2, refined=3)


@pytest.fixture(scope="module")
def problem(protein):
    """True contacts with a third as many false ones, and no fragment of the protein's own family."""
    library = Library.packaged()
    own = [
        i for i in np.flatnonzero(library.lengths == len(protein)) if library.sequence(i) == protein.sequence
    ]
    long, short = pick_fragments(
        library.without_clusters(library.clusters[own]),
        protein.sequence,
        local_from_sequence(protein.sequence),
    )
    true = np.triu(cdist(protein.cb, protein.cb) < 8, 6)
    false = np.triu(np.random.default_rng(0).random(true.shape) < true.mean() * 2 / 3, 6)
    restraints = contact_restraints(protein.sequence, (true | false).astype(np.float32))
    return Problem(protein.sequence, long.torsions, short.torsions, restraints, None)


@pytest.fixture(scope="module")
def independent_runs(problem):
    return monte_carlo_search(problem, BUDGET, np.random.default_rng(0), SERIAL)


@pytest.fixture(scope="module")
def guided(problem, protein, true_geometry):
    return replace(problem, guides=make_guides(true_geometry(protein)))


@pytest.mark.parametrize(
    ("search", "budget"),
    [(model_based_search, BUDGET), (monte_carlo_search, BUDGET), (hybrid_search, ROUNDS)],
)
def test_a_search_does_not_depend_on_the_number_of_threads(search, budget, guided):
    one, three = (search(guided, budget, np.random.default_rng(1), Dispatcher(n)) for n in (1, 3))
    assert np.array_equal(one.ca, three.ca)
    assert [x.energy for x in one.refined.values()] == [x.energy for x in three.refined.values()]


@pytest.mark.parametrize("search", [model_based_search, monte_carlo_search])
def test_a_search_finds_the_fold_despite_false_contacts(search, problem, protein):
    budget = Budget(population=24, length=1, funnels=4, refined_per_funnel=2)
    ensembles = [search(problem, budget, np.random.default_rng(seed), Dispatcher(2)) for seed in range(3)]
    lowest = [min(each.refined.values(), key=lambda refined: refined.energy) for each in ensembles]
    assert np.median([tm_score(model.structure.ca, protein.ca) for model in lowest]) > 0.5


def test_true_geometry_gives_back_the_structure(guided, protein):
    ensemble = hybrid_search(guided, ROUNDS, np.random.default_rng(0), SERIAL)
    assert gdt(ensemble.structure(0).ca, protein.ca).ts > 95


def test_the_hybrid_search_improves_on_its_founders_and_keeps_exploring(problem, protein):
    ensemble = hybrid_search(problem, ROUNDS, np.random.default_rng(0), Dispatcher(2))
    assert ensemble.energies.min() < min(run.energy for run in ensemble.independent)
    assert len(ensemble.decoys) > len(ensemble.independent)
    assert max(tm_score(ca, protein.ca) for ca in ensemble.ca[:3]) > 0.5


def test_the_hybrid_search_stops_once_it_has_converged(guided):
    class Tasks(Progress):
        def update(self, task, done, total):
            seen.add(task)

    seen = set()
    hybrid_search(guided, replace(ROUNDS, rounds=30), np.random.default_rng(0), Dispatcher(1, Tasks()))
    assert ROUNDS.patience <= sum("round" in task for task in seen) < 15


def test_runs_go_to_the_better_funnels_and_some_always_explore():
    rng = np.random.default_rng(0)
    basins = rng.normal(0, 10, (4, 30, 3))
    population = [
        Decoy(None, basins[k // 3] + rng.normal(0, 0.3, (30, 3)), k // 3 * 10.0 + k % 3) for k in range(12)
    ]
    parents = choose_parents(population, 12)
    funnels = [parent // 3 for parent in parents if parent is not None]
    assert (len(parents), parents.count(None)) == (12, 2)
    assert set(funnels) == {0, 1} and funnels.count(0) > funnels.count(1)


@pytest.mark.parametrize("seed", range(5))
def test_a_move_changes_a_part_and_spares_the_parent(problem, seed):
    rng = np.random.default_rng(seed)
    parent, donor = starting_torsions(problem, rng), np.full((len(problem.sequence), 3), 9, np.float32)
    before = parent.copy()
    grafted = np.flatnonzero((recombine(parent, donor, rng) == 9).all(axis=1))
    assert 5 <= len(grafted) == np.ptp(grafted) + 1 <= len(parent) / 2
    assert 3 <= (insert_fragments(problem, parent, rng) != parent).any(axis=1).sum() <= 9
    assert np.array_equal(parent, before)


def test_annealing_finds_the_one_good_fragment_at_every_position():
    helix, forbidden = np.radians([[-62, -42, 180], [100, -100, 180]]).astype(np.float32)
    fragments = np.tile(forbidden, (18, 10, 3, 1))
    fragments[:, 7] = helix
    model = coarse_model("A" * 20, Weights(ramachandran=1))
    torsions = anneal(
        model, np.tile(forbidden, (20, 1)), fragments, np.geomspace(2, 0.1, 3000), np.random.default_rng(0)
    )
    assert np.array_equal(torsions, np.tile(helix, (20, 1)))


@pytest.mark.parametrize("selector", SCORES)
def test_a_selector_puts_its_lowest_score_first_and_passes_over_copies(selector, independent_runs):
    chosen = choose_finalists(independent_runs, selector, 3, SERIAL)
    scores = {index: SCORES[selector](model) for index, model in independent_runs.refined.items()}
    assert chosen[0] == min(scores, key=scores.get)
    assert sorted(chosen, key=scores.get) == chosen
    assert rmsd_matrix(independent_runs.ca[chosen])[np.triu_indices(3, 1)].min() >= DISTINCT_RMSD


def test_the_cluster_selector_starts_in_the_largest_cluster(independent_runs):
    chosen = choose_finalists(independent_runs, "cluster", 5, SERIAL)
    rmsd = rmsd_matrix(independent_runs.ca)
    largest = cluster_decoys(independent_runs.ca)[0]
    assert len(set(chosen)) == 5
    assert rmsd[chosen[0], largest].mean() < np.median(rmsd)
