"""The pipeline under evidence that is known to be right, on starts whose errors are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from funnelfold.library.library import Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor, Stopwatch
from funnelfold.prediction.query import Query
from funnelfold.prediction.sources import Gathered
from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import CA
from funnelfold.protein.secondary_structure import assign_dssp
from funnelfold.protein.validation import geometry_faults
from funnelfold.refinement.adventurous import runs
from funnelfold.refinement.foresight import foresee
from funnelfold.refinement.options import RefineOptions
from funnelfold.refinement.pipeline import Refiner, Target
from funnelfold.scores.molprobity import Validation
from funnelfold.scores.rigid import gdt
from funnelfold.search.backbone import fit_backbone
from funnelfold.selection.quality import estimate_quality
from funnelfold.selection.quality_ranking import judge_models
from funnelfold.selection.quality_signals import Placed


def foreseen(geometry, query):
    class Knowing(Predictor):
        def gather(self, query):
            return Gathered(local_from_sequence(query.sequence), geometry.contacts(), geometry)

    return foresee(Knowing(PredictOptions(templates=False), Library.packaged(), None, SERIAL), query)


@pytest.fixture(scope="module")
def foresight(protein, true_geometry):
    return foreseen(true_geometry(protein), Query(protein.sequence))


@pytest.fixture(scope="module")
def helix(protein):
    return max(runs(np.array(list(assign_dssp(protein))) == "H"), key=len)


def placed(structure):
    return Placed(structure, np.arange(len(structure)))


def refined(start, foresight, focus=(), dispatcher=SERIAL, **options):
    target = Target(placed(start), np.isin(np.arange(len(start)), focus))
    return Refiner(target, foresight, RefineOptions(**options), dispatcher).refine(Stopwatch())


def lifted(protein, helix, distance):
    trace, outward = protein.ca.copy(), protein.ca[helix].mean(axis=0) - protein.ca.mean(axis=0)
    trace[helix] += distance * outward / np.linalg.norm(outward)
    return fit_backbone(protein, trace)


def errors(model, protein):
    return np.linalg.norm(gdt(model.ca, protein.ca).frame.apply(model.ca) - protein.ca, axis=1)


@pytest.mark.parametrize("strategy", ["auto", "conservative", "adventurous"])
def test_a_lifted_helix_is_noticed_and_put_back(protein, foresight, helix, strategy):
    start = lifted(protein, helix, 3)
    result = refined(start, foresight, strategy=strategy)
    assert result.start.errors[helix].mean() > 1.5 * np.median(np.delete(result.start.errors, helix))
    first = result.models[0].structure
    assert errors(first, protein)[helix].mean() < 0.7 * errors(start, protein)[helix].mean()
    assert gdt(first.ca, protein.ca).ha > gdt(start.ca, protein.ca).ha
    assert not geometry_faults(first) and Validation(first).molprobity < 1.5
    expected = [model.estimate.gdt_ha for model in result.models]
    assert len(expected) == 5 and expected == sorted(expected, reverse=True)


def test_a_slipped_strand_in_the_focus_finds_its_register(protein, foresight):
    strand = max(runs(np.array(list(assign_dssp(protein))) == "E")[1:-1], key=len)
    trace = protein.ca.copy()
    trace[strand] = protein.ca[strand + 2]
    start = fit_backbone(protein, trace)
    first = refined(start, foresight, range(strand[0] - 3, strand[-1] + 4)).models[0].structure
    assert errors(start, protein)[strand].mean() > 4 and errors(first, protein)[strand].mean() < 1.5


def test_an_accurate_start_is_left_in_place_on_any_number_of_threads(protein, foresight):
    one, two = (refined(protein, foresight, dispatcher=Dispatcher(n)).models[0].structure for n in (1, 2))
    assert np.array_equal(one.coordinates, two.coordinates, equal_nan=True)
    assert np.median(np.linalg.norm(one.ca - protein.ca, axis=1)) < 0.3
    assert gdt(one.ca, protein.ca).ha > 92


def test_quality_does_not_depend_on_the_frame(protein, foresight, helix):
    start = lifted(protein, helix, 2)
    atoms = start.coordinates @ Rotation.from_rotvec([0.3, 2, 1]).as_matrix().astype(np.float32) + 40
    here, there = (
        estimate_quality(foresight.expectation.read(placed(x)), x.ca)
        for x in (start, replace(start, coordinates=atoms))
    )
    assert there.gdt_ts == pytest.approx(here.gdt_ts, abs=2)


def test_one_right_model_beats_a_crowd_that_agrees_on_a_wrong_one(protein, foresight, helix):
    models = [lifted(protein, helix, distance) for distance in (6, 6.2, 6.4, 0)]
    judged = [each.scores for each in judge_models(list(map(placed, models)), foresight.expectation, SERIAL)]
    assert judged[3]["rank"] == 1 and judged[3]["consensus"] == min(each["consensus"] for each in judged)
    assert judged[0]["consensus"] == pytest.approx(np.mean([gdt(models[0].ca, x.ca).ts for x in models[1:]]))


@pytest.mark.parametrize("unknown", [7, 0])
def test_a_violated_restraint_moves_an_end_unless_the_evidence_knows_better(protein, true_geometry, unknown):
    last, geometry = len(protein) - 1, true_geometry(protein)
    distances = np.linalg.norm(protein.ca - protein.ca[last], axis=1)
    partner = int(abs(distances[:-10] - 13).argmin())
    ends = np.array([[partner, last]], np.int32), np.array([[CA, CA]], np.int32)
    bounds = Bounds(*ends, np.zeros(1), np.array([8.0]), np.ones(1), np.array([Kind.DISTANCE]), np.ones(1))
    evidence = geometry.select(geometry.pairs.max(axis=1) <= last - unknown)
    first = refined(protein, foreseen(evidence, Query(protein.sequence, bounds=bounds))).models[0].structure
    assert (bounds.measure(first)[0] < bounds.measure(protein)[0] - 3) == bool(unknown)
    assert np.median(errors(first, protein)) < 1
