import numpy as np
import pytest
import torch

from funnelfold.evidence.operations import Gate, SquaredRelu, Surround
from training.geometry.byte_product import ByteMatrix
from training.geometry.losses import crop
from training.geometry.soap import Soap
from training.geometry.trainer import Pass, plan_steps


@pytest.mark.parametrize("operation", [Gate.apply, SquaredRelu.apply, lambda x: Surround.apply(x, 3)])
def test_written_derivatives_match_finite_differences(operation):
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(operation, torch.randn(16, 5, 5, dtype=torch.float64, requires_grad=True))


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs AVX2")
@pytest.mark.parametrize(("rows", "width"), [(7, 1280), (60, 5120)])
def test_byte_products_are_close_to_float_ones(rows, width):
    torch.manual_seed(0)
    matrix, sample = torch.randn(48, width) + 0.5, torch.randn(200, width).relu() ** 3
    exact = sample[:rows] @ matrix.T
    assert (ByteMatrix(matrix, sample)(sample[:rows]) - exact).std() < 0.03 * exact.std()


def test_soap_solves_an_ill_conditioned_regression_faster_than_adam(monkeypatch):
    monkeypatch.setattr("training.geometry.soap.WEIGHT_DECAY", 0)
    torch.manual_seed(0)
    inputs = torch.randn(400, 16) * torch.logspace(0, -1.5, 16) @ torch.linalg.qr(torch.randn(16, 16)).Q
    truth, weights = torch.randn(16, 8), [torch.zeros(16, 8, requires_grad=True) for _ in range(2)]
    soap, adam = Soap(weights[:1]), torch.optim.Adam(weights[1:])
    for rate in np.linspace(0.05, 0, 1000):
        adam.zero_grad()
        sum((inputs @ (weight - truth)).square().mean() for weight in weights).backward()
        soap.step(rate)
        adam.param_groups[0]["lr"] = rate
        adam.step()
    assert (weights[0] - truth).norm() < 0.5 * (weights[1] - truth).norm()


def test_a_pass_visits_each_chain_once_and_new_chains_in_order():
    steps = plan_steps([Pass(range(20), (48, 56), (1, 1)), Pass(range(10, 50), (56, 72), (1, 0))], [100] * 50)
    second = [step.chain for step in steps[20:]]
    assert sorted(second) == list(range(10, 50)) != second
    assert [chain for chain in second if chain >= 20] == list(range(20, 50))


@pytest.mark.parametrize("seed", range(10))
def test_a_crop_is_one_or_two_stretches(seed):
    kept = crop(100, 48, np.random.default_rng(seed))
    assert len(kept) == 48 and 0 <= kept[0] < kept[-1] < 100
    assert np.diff(kept).min() == 1 and (np.diff(kept) > 1).sum() <= 1
