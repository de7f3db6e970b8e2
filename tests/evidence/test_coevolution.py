import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from funnelfold.evidence.coevolution import couplings
from funnelfold.evidence.pseudolikelihood import Problem, fit_column
from funnelfold.parallel import Dispatcher
from funnelfold.progress import Progress
from funnelfold.protein.msa import GAP, Msa


def planted(count, length, pairs, seed=0):
    """Columns of varied conservation, with gaps and near copies; in a pair, one mostly follows the other."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.full(21, 0.25), length)
    rows = np.stack([random.choice(21, count, p=column) for column in shares], axis=1)
    for i, j in pairs:
        rows[:, j] = np.where(random.random(count) < 0.6, random.permutation(21)[rows[:, i]], rows[:, j])
    rows[: count // 10, 1:] = rows[0, 1:]
    return Msa("A" * length, rows.astype(np.uint8))


def regression(msa, column):
    """The documented loss and its gradient. The first row of the variables is the fields."""
    one_hot, weights = np.eye(21)[msa.rows], msa.weights.astype(float)
    centred = one_hot - np.average(one_hot, axis=0, weights=weights)
    centred[:, column] = 0
    features = np.column_stack([np.ones(len(centred)), centred.reshape(len(centred), -1)])
    penalty = np.full((features.shape[1], 1), 0.1 * (len(msa.sequence) - 1))
    penalty[0] = 0.01
    observed = one_hot[:, column] * weights[:, None]

    def loss(flat):
        x = flat.reshape(-1, 21)
        logs = log_softmax(features @ x, axis=1)
        gradient = features.T @ (np.exp(logs) * weights[:, None] - observed) + 2 * penalty * x
        return (penalty * x * x).sum() - (observed * logs).sum(), gradient.ravel()

    return loss, features.shape[1] * 21


def optimum(loss, size, tolerance=1e-13):
    return minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"ftol": tolerance})


def corrected_norms(blocks):
    norms = np.sqrt((blocks[:, :, :GAP, :GAP] ** 2).sum(axis=(2, 3)))
    scores = norms - np.outer(norms.mean(axis=0), norms.mean(axis=0)) / norms.mean()
    return scores * (1 - np.eye(len(scores)))


@pytest.mark.parametrize(("length", "column"), [(12, 3), (13, 12), (13, 0)])
def test_a_column_reaches_the_optimum_that_scipy_finds(length, column):
    msa = planted(200, length, [(0, 3), (5, length - 1)])
    loss, size = regression(msa, column)
    best, ours = optimum(loss, size), fit_column(Problem.of(msa), column, passes=300, negligible=0).ravel()
    assert ours == pytest.approx(best.x[21:], abs=2e-3)
    value, gradient = loss(np.append(best.x[:21], ours))
    assert value == pytest.approx(best.fun, rel=1e-6)
    assert np.abs(gradient[21:]).max() < 1e-3 * np.abs(loss(np.zeros(size))[1][21:]).max()
    quick = fit_column(Problem.of(msa), column).ravel()
    assert np.linalg.norm(quick - best.x[21:]) < 0.1 * np.linalg.norm(ours)


def test_scores_are_the_corrected_norms_of_the_averaged_blocks():
    msa = planted(150, 14, [(2, 9)])
    blocks = np.stack([fit_column(Problem.of(msa), column) for column in range(14)])
    expected = corrected_norms((blocks + blocks.transpose(1, 0, 3, 2)) / 2)
    assert couplings(msa) == pytest.approx(expected, abs=3e-3)


def test_scores_agree_with_a_joint_fit_of_the_symmetric_model():
    length = 10
    msa = planted(300, length, [(0, 7), (2, 5)])
    features, weights = np.eye(21)[msa.rows].reshape(300, -1), msa.weights[:, None].astype(float)
    others, penalty = 1 - np.kron(np.eye(length), np.ones((21, 21))), 0.2 * (length - 1)

    def unpack(flat):
        matrix = flat[21 * length :].reshape(others.shape)
        return flat[: 21 * length], (matrix + matrix.T) / 2 * others

    def loss(flat):
        fields, matrix = unpack(flat)
        logs = log_softmax((fields + features @ matrix).reshape(300, length, 21), axis=2).reshape(300, -1)
        errors = weights * (np.exp(logs) - features)
        slope = (features.T @ errors + penalty * matrix) * others
        value = 0.01 * fields @ fields + penalty * (matrix**2).sum() / 2 - (weights * features * logs).sum()
        return value, np.append(errors.sum(axis=0) + 0.02 * fields, (slope + slope.T) / 2)

    matrix = unpack(optimum(loss, 21 * length + others.size, 1e-6).x)[1]
    joint = corrected_norms(matrix.reshape(length, 21, length, 21).transpose(0, 2, 1, 3))
    pairs, ours = np.triu_indices(length, 1), couplings(msa)
    assert np.corrcoef(ours[pairs], joint[pairs])[0, 1] > 0.99
    assert ours.max() == pytest.approx(joint.max(), rel=0.1)


def test_planted_pairs_come_first_and_a_pair_linked_through_a_third_column_after_them():
    pairs = [(1, 20), (20, 33), (4, 40), (9, 27), (12, 45)]
    scores = np.triu(couplings(planted(1500, 50, pairs)))
    top = np.argsort(-scores, axis=None)[: len(pairs)]
    assert {divmod(int(index), 50) for index in top} == set(pairs)
    assert scores[1, 33] < 0.5 * scores.flat[top].min()


def test_threads_do_not_change_a_bit_and_progress_ends():
    class Last(Progress):
        def update(self, task, done, total):
            self.seen = done, total

    msa, progress = planted(200, 37, [(3, 30)]), Last()
    scores = couplings(msa, Dispatcher(3, progress))
    assert scores.dtype == np.float32 and (scores == scores.T).all()
    assert scores.tobytes() == couplings(msa).tobytes()
    assert progress.seen == (37, 37)


@pytest.mark.parametrize("rows", [[[1, 2, 3]], [[1, 2, 3]] * 4, [[1], [2]], [[GAP, GAP], [GAP, GAP]]])
def test_nothing_to_learn_gives_zeros(rows):
    assert not couplings(Msa("A" * len(rows[0]), np.array(rows, np.uint8))).any()


@pytest.mark.parametrize("rows", [[[1, 2], [3, 4]], [[1, 2, 3], [GAP] * 3], [[1, 2, 3], [1, 2, 4]]])
def test_tiny_alignments_stay_finite(rows):
    assert np.abs(couplings(Msa("A" * len(rows[0]), np.array(rows, np.uint8)))).max() < 10
