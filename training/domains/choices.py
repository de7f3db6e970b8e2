"""Fitting a model that picks one of several candidates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from funnelfold.evidence.small_networks import perceptron
from training.small_networks import perceptron_weights

Weights = dict[str, Tensor]

STEPS = 60
DOUBT = 0.01  # added to each likelihood, so that a disputable division cannot dominate
FIRST_BIAS, WIDEST_SCORE = -4.0, 40.0


class Choice(NamedTuple):
    features: NDArray[np.floating]  # (candidates, features)
    merits: NDArray[np.floating]  # (candidates,) from 0 to 1 for the right one
    refusal: float | None = None  # the merit of picking none, where that is allowed; its score is 0


def _fit(
    choices: list[Choice], weights: Weights, score: Callable[[Weights, Tensor], Tensor], decay: float
) -> tuple[Tensor, Tensor]:
    """Fits the weights in place on standardised features, and returns the centre and spread of those."""
    features = torch.from_numpy(np.concatenate([each.features for each in choices])).float()
    centre, spread = features.mean(0), features.std(0)
    features = (features - centre) / spread
    merits = torch.from_numpy(np.concatenate([each.merits for each in choices])).float()
    owners = torch.from_numpy(np.repeat(np.arange(len(choices)), [len(each.merits) for each in choices]))
    may_refuse = torch.tensor([float(each.refusal is not None) for each in choices])
    refusals = torch.tensor([each.refusal or 0.0 for each in choices])
    parameters = [weight.requires_grad_() for weight in weights.values()]
    optimiser = torch.optim.LBFGS(parameters, max_iter=STEPS, history_size=20, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        odds = score(weights, features).clamp(-WIDEST_SCORE, WIDEST_SCORE).exp()
        chances = refusals.index_add(0, owners, odds * merits) / may_refuse.index_add(0, owners, odds)
        sizes = sum(weight.square().sum() for name, weight in weights.items() if "bias" not in name)
        total = decay * sizes - (chances + DOUBT).log().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return centre, spread


def fit_linear(choices: list[Choice], decay: float) -> Weights:
    weights = {"linear": torch.zeros(choices[0].features.shape[1]), "bias": torch.tensor(FIRST_BIAS)}
    centre, spread = _fit(choices, weights, lambda w, x: x @ w["linear"] + w["bias"], decay)
    linear = weights["linear"] / spread
    return {"linear": linear, "bias": weights["bias"] - centre @ linear}


def fit_perceptron(choices: list[Choice], units: int, decay: float) -> Weights:
    torch.manual_seed(0)
    weights = perceptron_weights(choices[0].features.shape[1], units)
    centre, spread = _fit(choices, weights, perceptron, decay)
    hidden = weights["hidden"] / spread[:, None]
    return weights | {"hidden": hidden, "hidden_bias": weights["hidden_bias"] - centre @ hidden}
