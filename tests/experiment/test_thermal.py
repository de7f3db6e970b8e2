import biotite.structure as biotite
import numpy as np
import pytest

from funnelfold.experiment.elastic_network import CUTOFF, TYPICAL_MOTION, elastic_ensemble
from funnelfold.experiment.thermal import ThermalEnsemble


@pytest.fixture(scope="module")
def ensemble(protein):
    return ThermalEnsemble("elastic", elastic_ensemble(protein.ca, np.random.default_rng(0)), protein.ca)


def test_fluctuations_are_those_of_the_networks_normal_modes(protein, ensemble):
    ca, rows = protein.ca.astype(float), []
    for i, j in zip(*np.triu_indices(len(ca), 1), strict=True):
        if (length := np.linalg.norm(ca[j] - ca[i])) < CUTOFF:
            rows.append(np.zeros_like(ca))
            rows[-1][[i, j]] = np.outer([-1, 1], ca[j] - ca[i]) / length**2
    stretch = np.reshape(rows, (len(rows), -1))
    exact = np.sqrt(np.linalg.pinv(stretch.T @ stretch, 1e-8).diagonal().reshape(-1, 3).sum(axis=1))
    ratios = ensemble.fluctuations() / (exact * TYPICAL_MOTION / np.median(exact))
    assert np.quantile(abs(ratios - 1), 0.9) < 0.1


def test_a_start_is_within_the_ensemble_only_where_it_is_as_close_as_a_snapshot(protein, ensemble):
    start, loop = protein.ca + 0.7 * (ensemble.snapshots[0] - protein.ca), np.arange(30, 36)
    whole = ensemble.spread(np.arange(len(protein)), start)
    assert whole.start_within
    fitted = biotite.superimpose(start, ensemble.snapshots).apply(ensemble.snapshots)
    assert whole.to_start == pytest.approx(biotite.rmsd(start, fitted).mean(), abs=0.01)
    start[loop] += 2
    assert not ensemble.spread(loop, start).start_within and ensemble.spread(loop + 20, start).start_within
    start[loop] = np.nan
    assert ensemble.spread(loop, start) is None and ensemble.spread(loop, None).start_within is None
