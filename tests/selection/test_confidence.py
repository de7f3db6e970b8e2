import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.structure import Structure
from funnelfold.scores.aligned_error import aligned_errors
from funnelfold.scores.lddt import ca_lddt
from funnelfold.search.annealing import Decoy
from funnelfold.search.folding import Ensemble
from funnelfold.search.relax import Refined
from funnelfold.selection.confidence import estimate_confidence
from funnelfold.selection.signals import measure_signals


def test_aligned_errors_see_a_shifted_half_and_no_rigid_motion(protein):
    atoms = protein.coordinates.copy()
    atoms[30:] += [3, 0, 4]
    moved = Structure.numbered(protein.sequence, atoms @ Rotation.random(rng=0).as_matrix() + 7)
    late = np.arange(len(protein)) >= 30
    np.testing.assert_allclose(aligned_errors(moved, protein), 5 * (late[:, None] != late), atol=1e-3)


@pytest.fixture(scope="module")
def judge(protein, true_geometry):
    """The confidence of a model, where the network and the other runs all point to the ideal fold."""
    rng, torsions = np.random.default_rng(0), np.nan_to_num(backbone_torsions(protein), nan=np.pi)
    ideal = build_backbone(protein.sequence, torsions)
    shaken = [torsions + rng.normal(0, 0.02, torsions.shape) for _ in range(5)]
    runs = [Decoy(each, build_backbone(protein.sequence, each).ca, 0) for each in shaken]

    def confidence(turned):
        changed = torsions.copy()
        changed[turned, 1] += np.pi
        model = build_backbone(protein.sequence, changed)
        ensemble = Ensemble(protein.sequence, runs, runs)
        signals = measure_signals(
            Refined(model, -2 * len(model), 0), ensemble, true_geometry(ideal), None, True
        )
        return estimate_confidence(signals), model, ideal

    return confidence


def test_confidence_falls_with_the_damage(judge):
    right, wrong = (judge(turned)[0] for turned in ([], list(range(5, 70, 8))))
    assert (right.verdict, wrong.verdict) == ("confident", "unreliable")
    assert right.plddt.mean() > wrong.plddt.mean() + 25
    assert right.errors.mean() < 0.5 * wrong.errors.mean()


def test_confidence_finds_a_misplaced_end(judge):
    confidence, model, ideal = judge([58])
    assert np.corrcoef(confidence.plddt, ca_lddt(model.ca, ideal.ca).residues)[0, 1] > 0.7
    assert confidence.errors[62:].min() > np.median(confidence.errors[:55])
    assert confidence.pae[:55, 62:].mean() > 1.5 * confidence.pae[:55, :55].mean()
