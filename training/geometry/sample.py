"""Which corpus chains the network learns from."""

from pathlib import Path

import numpy as np

from training.corpus import Chain, one_per_cluster, read_corpus

CROP = 256  # residues whose features are kept
SHORTEST, SHORT, LONGEST = 40, 200, 500
LONG_CHAIN_EVERY = 14  # chains over SHORT are dear; they show what large or several domains look like


def sample_chains(data: Path, split: str) -> list[Chain]:
    """One chain a cluster in a fixed random order, so that a larger sample extends a smaller."""
    chains = [c for c in read_corpus(data, "backbones", split) if SHORTEST <= len(c.structure) <= LONGEST]
    distinct = one_per_cluster(iter(sorted(chains, key=lambda chain: len(chain.structure) > CROP)))
    shuffled = [distinct[i] for i in np.random.default_rng(0).permutation(len(distinct))]
    short = [chain for chain in shuffled if len(chain.structure) <= SHORT]
    long = [chain for chain in shuffled if len(chain.structure) > SHORT]
    places = [*range(len(short)), *((np.arange(len(long)) + 1) * (LONG_CHAIN_EVERY - 1) - 0.5)]
    both = short + long
    return [both[i] for i in np.argsort(places)]


def kept_span(chain: Chain) -> slice:
    """The middle of a long chain, or all of a short one."""
    start = max(len(chain.structure) - CROP, 0) // 2
    return slice(start, min(start + CROP, len(chain.structure)))
