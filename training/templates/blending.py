"""Fitting the network that weighs templates, by the likelihood of the true distances and angles."""

import numpy as np
import torch
from torch import Tensor

from funnelfold.evidence.small_networks import perceptron
from funnelfold.protein.pair_geometry import BIN_COUNTS, ORIENTED, measure_pairs
from funnelfold.protein.structure import Structure
from funnelfold.templates.blending import (
    MEASURES,
    SEPARATIONS,
    SQUARED_OFFSETS,
    make_prior,
    oriented_prior,
    peak,
)
from funnelfold.templates.choice import SUPPORTS
from funnelfold.templates.claims import DIRECTED, LAST_CLOSE_BIN, make_claims, pair_bins
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit
from training.small_networks import descend, matrix, perceptron_weights

PAIRS = 500  # of each chain
CLOSE_WEIGHT = 4  # times as likely to be drawn, where a template has the pair close
SLOTS = 1 + SUPPORTS
UNITS, STEPS, BATCH, RATE = 64, 1200, 384, 0.01
ANGLE_WEIGHT = 0.3

Example = dict[str, np.ndarray]


def count_backgrounds(natives: list[Structure]) -> dict[str, np.ndarray]:
    counts = {name: np.ones((len(SEPARATIONS) + 1, bins)) for name, bins in BIN_COUNTS.items()}
    for native in natives:
        bins, (i, j) = measure_pairs(native), np.nonzero(~np.eye(len(native), dtype=bool))
        for name, table in counts.items():
            kept = (bins.cb[i, j] <= LAST_CLOSE_BIN) | (name not in ORIENTED)
            np.add.at(table, (np.digitize(abs(i - j), SEPARATIONS)[kept], getattr(bins, name)[i, j][kept]), 1)
    return {
        f"usual_{name}": (x / x.sum(axis=1, keepdims=True)).astype(np.float32) for name, x in counts.items()
    }


def make_example(probe: Probe, hits: list[Hit], native: Structure, usual: dict[str, np.ndarray]) -> Example:
    """Some pairs, each with its priors, its true bins and a slot for each template."""
    prior = make_prior(probe, hits, usual)
    claims, chances = list(make_claims(probe, prior, hits))[:SLOTS], np.zeros(len(prior.pairs))
    for each in claims:
        chances[each.rows] = np.maximum(chances[each.rows], np.where(each.close, CLOSE_WEIGHT, 1))
    rows = np.random.default_rng(0).choice(len(chances), PAIRS, p=chances / chances.sum())
    example = {"features": np.zeros((PAIRS, SLOTS, claims[0].features.shape[1]), np.float32)}
    example["present"], true = np.zeros((PAIRS, SLOTS), bool), measure_pairs(native)
    for name in MEASURES:
        example[f"true_{name}"] = pair_bins(getattr(true, name), name, *prior.pairs[rows].T)
        example[f"prior_{name}"] = (
            oriented_prior(prior, name, rows, usual) if name in ORIENTED else getattr(prior, name)[rows]
        )
        example[name] = np.zeros((PAIRS, SLOTS, *example[f"true_{name}"].shape[1:]), np.uint8)
    for slot, each in enumerate(claims):
        places = np.full(len(chances), -1)
        places[each.rows] = np.arange(len(each.rows))
        example["present"][:, slot], example["features"][:, slot] = (
            places[rows] >= 0,
            each.features[places[rows]],
        )
        for name in MEASURES:
            example[name][:, slot] = each.bins[name][places[rows]]
    return example


def gains(weights: dict[str, Tensor], batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """For each measure, the mean nats by which the templates raise the likelihood of the truth."""
    outputs, result = perceptron(weights, batch["features"]), {}
    for name in MEASURES:
        tested = (batch["true_cb"] <= LAST_CLOSE_BIN) | (name not in ORIENTED)
        counted = (batch["present"] & ((batch["cb"] <= LAST_CLOSE_BIN) | (name not in ORIENTED)))[tested][
            ..., None
        ]
        prior, own = batch[f"prior_{name}"][tested], outputs[tested]
        if name in DIRECTED:
            own, counted = own[:, :, None], counted[..., None]
        offsets = torch.from_numpy(SQUARED_OFFSETS[name])[batch[name][tested].long()]
        total = prior + (peak(own, name, prior[:, None], offsets, torch) * counted).sum(1)
        true = batch[f"true_{name}"][tested].long()[..., None]
        before, after = (x.gather(-1, true)[..., 0] / x.sum(-1) + 1e-5 for x in (prior, total))
        result[name] = (after / before).log().mean()
    return result


def joined(examples: list[Example]) -> dict[str, Tensor]:
    return {key: torch.from_numpy(np.concatenate([each[key] for each in examples])) for key in examples[0]}


def fit_blending(examples: list[Example]) -> dict[str, Tensor]:
    torch.manual_seed(0)
    data = joined(examples)
    weights = perceptron_weights(data["features"].shape[-1], UNITS)
    weights |= {"out": matrix(UNITS, 3 * len(MEASURES), 0.1), "out_bias": torch.zeros(3 * len(MEASURES))}

    def loss() -> Tensor:
        rows = torch.randint(len(data["present"]), (BATCH,))
        each = gains(weights, {key: x[rows] for key, x in data.items()})
        return -sum(gain * (ANGLE_WEIGHT if name in ORIENTED else 1) for name, gain in each.items())

    descend(weights, loss, STEPS, RATE)
    return weights
