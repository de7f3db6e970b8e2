"""Train a geometry network and package it: `python -m training.geometry DATA large|small CACHE`.

CACHE keeps the features and the state of training, so a second run resumes. With a second core, a run with
`--features` beside the first makes the features ahead of it.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save

from funnelfold.evidence.checkpoints import CHECKPOINTS
from funnelfold.evidence.geometry_model import SHAPES, GeometryModel, weights_path
from funnelfold.formats.files import write_atomic
from funnelfold.protein.residues import UNKNOWN
from training.geometry.feature_cache import FeatureCache
from training.geometry.sample import sample_chains
from training.geometry.trainer import Pass, report, train
from training.tuning_sets import tuning_chains

# Small crops come first: they buy many steps while the network still learns what is local.
PASSES = {
    "large": (
        Pass(range(1200), (48, 56), (2e-3, 2e-3)),
        Pass(range(1800), (56, 72), (2e-3, 1.7e-3)),
        Pass(range(600, 3400), (72, 80), (1.7e-3, 1.3e-3), doubling=True),
        Pass(range(1600, 6000), (82, 102), (1.3e-3, 5e-5), long_crop=208),
        Pass(range(200), (76, 76), (1e-4, 1e-3), hinted=0.6),
        Pass(range(600, 7000), (76, 104), (1e-3, 2e-5), long_crop=208, hinted=0.35),
    ),
    "small": (
        Pass(range(800), (48, 64), (3e-3, 2.5e-3)),
        Pass(range(800), (64, 88), (2.5e-3, 1e-4), doubling=True),
        Pass(range(800), (64, 88), (1.5e-3, 5e-5), hinted=0.6),
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("size", choices=CHECKPOINTS)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--features", action="store_true", help="only make the features")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    passes, folder = PASSES[options.size], options.cache / options.size
    chains = sample_chains(options.data, "train")[: max(each.chains.stop for each in passes)]
    cache, tuning = FeatureCache(folder, options.size, chains), tuning_chains(options.data)
    if options.features:
        for chain in chains:
            cache.fill(chain)
        return
    watched = [chain for each in tuning.values() for chain in each[::3]]
    network = train(SHAPES[options.size], passes, cache, watched, folder / "checkpoint.pt")
    network.types[UNKNOWN] = network.types[:UNKNOWN].mean(0)  # the corpus has no X
    weights = GeometryModel(cache.projection, network).state_dict()
    write_atomic(
        weights_path(options.size), save({name: x.half().contiguous() for name, x in weights.items()})
    )
    for name, valid in tuning.items():
        print(f"{name}: {report(network, cache, valid)}")


if __name__ == "__main__":
    main()
