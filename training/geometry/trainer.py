"""The training loop. It saves its state as it goes, and a second run carries on from there."""

import copy
import time
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from funnelfold.evidence.network import GeometryNetwork, PairBlock, PairInput, Shape
from funnelfold.formats.files import replacing
from training.corpus import Chain
from training.geometry.feature_cache import FeatureCache
from training.geometry.losses import losses, make_example, total_loss
from training.geometry.openblas import numpy_products
from training.geometry.sample import CROP
from training.geometry.soap import Soap

WARM_UP = 100  # steps
AVERAGED_STEPS = 150  # the shipped weights are a running mean over about this many
DOUBLED_EVERY = 10
SAVE_EVERY = 250
REPORT_EVERY = 1000


class Pass(NamedTuple):
    """One visit to each of a range of chains. Crops and learning rate go from first to second."""

    chains: range
    crops: tuple[int, int]
    rates: tuple[float, float]
    doubling: bool = False  # of the crop at every DOUBLED_EVERY steps, so that large proteins are no surprise
    long_crop: int = 0  # at every second step, for a chain that is longer still
    hinted: float = 0  # the share of crops that come with hints


class Step(NamedTuple):
    chain: int
    crop: int
    rate: float
    hinted: float


def plan_steps(passes: Sequence[Pass], lengths: Sequence[int]) -> list[Step]:
    """Chains that no pass has seen come in their own order, so training can follow the making of features."""
    steps: list[Step] = []
    seen = 0
    for number, (chains, crops, rates, doubling, long_crop, hinted) in enumerate(passes):
        places = np.random.default_rng(number).random(len(chains))
        places[np.array(chains) >= seen] = np.sort(places[np.array(chains) >= seen])
        sizes, speeds = np.linspace(*crops, len(chains)), np.linspace(*rates, len(chains))
        sizes[::DOUBLED_EVERY] *= 1 + doubling
        order = np.array(chains)[places.argsort()]
        if long_crop:
            sizes[::2][np.array(lengths)[order[::2]] > long_crop] = long_crop
        steps += map(Step, order.tolist(), sizes.astype(int).tolist(), speeds.tolist(), repeat(hinted))
        seen = max(seen, chains.stop)
    return steps


@torch.no_grad()
def report(network: GeometryNetwork, cache: FeatureCache, chains: Sequence[Chain]) -> str:
    """Mean losses on whole chains."""
    parts = [losses(network, make_example(cache, c, CROP, np.random.default_rng(0))) for c in chains]
    return " ".join(f"{name} {np.mean([x[name].mean() for x in parts]):.3f}" for name in parts[0])


@numpy_products()
def train(
    shape: Shape, passes: Sequence[Pass], cache: FeatureCache, valid: Sequence[Chain], checkpoint: Path
) -> GeometryNetwork:
    torch.manual_seed(0)
    network = GeometryNetwork(shape)
    average = copy.deepcopy(network).eval().requires_grad_(False)
    lengths = [len(chain.structure) for chain in cache.chains]
    optimiser, done, steps = Soap(network.parameters()), 0, plan_steps(passes, lengths)
    if checkpoint.exists():
        done, weights, averaged, optimiser.states = torch.load(checkpoint)
        network.load_state_dict(weights)
        average.load_state_dict(averaged)
    for module in network.modules():
        if isinstance(module, PairBlock | PairInput):
            # Pattern matching would merge products with their biases, into an operator that MKL runs.
            module.compile(dynamic=True, options={"pattern_matcher": False})
    recent = []
    for number, step in enumerate(steps[done:], done + 1):
        torch.manual_seed(number)
        rng = np.random.default_rng(number)
        example = make_example(cache, cache.chains[step.chain], step.crop, rng, step.hinted)
        parts = losses(network, example)
        total_loss(parts).backward()
        # Every chain gets the same say, however large or surprising it is.
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        optimiser.step(step.rate * min(number / WARM_UP, 1))
        for mean, weight in zip(average.parameters(), network.parameters(), strict=True):
            mean.lerp_(weight.detach(), 1 / min(AVERAGED_STEPS, 1 + number / 10))
        recent.append(parts["cb"].mean().item())
        if number % SAVE_EVERY == 0 or number == len(steps):
            with replacing(checkpoint) as partial:
                torch.save((number, network.state_dict(), average.state_dict(), optimiser.states), partial)
            print(
                f"{number} of {len(steps)}: cb {np.mean(recent):.3f}, {time.process_time():.0f} s", flush=True
            )
            recent.clear()
        if number % REPORT_EVERY == 0:
            print(f"  valid: {report(average, cache, valid)}", flush=True)
    return average
