"""Corpus chains threaded against the library, with the true quality of every hit."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from funnelfold.api.loading import load_predictor
from funnelfold.formats.files import write_atomic
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.query import Query
from funnelfold.protein.structure import Floats
from funnelfold.scores.rigid import tm_score
from funnelfold.templates.features import describe
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit
from funnelfold.templates.threaders import candidates, thread_library
from training.corpus import Chain

NETWORK = PredictOptions(contacts="language-model")
EPC_MAP = PredictOptions(language_model="none", effort="quick")
NO_CONTACTS = replace(EPC_MAP, contacts="none")
SHORTEST, LONGEST = 50, 256
STRICT_CAP, LOOSE_CAP = 0.4, 0.9


class Job(NamedTuple):
    chain: Chain
    options: PredictOptions = NETWORK
    with_cluster: bool = False  # its relatives in the library, which show what close templates are worth

    @property
    def name(self) -> str:
        return f"{self.chain.row['id']}_{self.options.contacts}"


@dataclass(frozen=True, eq=False)
class Case:
    hits: list[Hit]
    features: Floats  # (hits, features)
    tm_scores: np.ndarray  # (hits,) of the CA atoms that each copies, over the whole chain
    length: int


def library_for(chain: Chain, with_cluster: bool = False) -> Library:
    """The packaged library without the chain, and by default without its cluster."""
    library = Library.packaged()
    return (
        library.subset(library.ids != chain.row["id"])
        if with_cluster
        else library.without_clusters([chain.row["cluster"]])
    )


def short_chains(chains: list[Chain], count: int) -> list[Chain]:
    """Two in three have a relative in the library."""
    sizes = np.bincount(Library.packaged().clusters)
    short = [chain for chain in chains if SHORTEST <= len(chain.structure) <= LONGEST]
    related = [chain for chain in short if sizes[int(chain.row["cluster"])] > 1][: 2 * count // 3]
    return (
        related + [chain for chain in short if sizes[int(chain.row["cluster"])] == 1][: count - len(related)]
    )


def plan_jobs(chains: list[Chain]) -> Iterator[Job]:
    for number, chain in enumerate(chains):
        yield Job(chain, NETWORK, with_cluster=number % 3 > 0)
        if number % 5 == 0:
            cheap = len(chain.structure) < 130 and number % 10 == 0
            yield Job(chain, EPC_MAP if cheap else NO_CONTACTS, with_cluster=number % 3 > 0)


@cache
def _predictor(options: PredictOptions) -> Predictor:
    return load_predictor(options, Library.packaged(), SERIAL)


def _cached(path: Path, make: Callable[[], object]):
    if not path.exists():
        write_atomic(path, pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def make_probe(job: Job, folder: Path) -> Probe:
    def make() -> Probe:
        predictor, query = _predictor(job.options), Query(job.chain.structure.sequence)
        blind = replace(predictor, library=library_for(job.chain))
        return blind.probe(query, blind.gather(query))

    return _cached(folder / "probes" / job.name, make)


def make_case(job: Job, folder: Path) -> Case:
    def make() -> Case:
        native, probe = job.chain.structure, make_probe(job, folder)
        library, cap = library_for(job.chain, job.with_cluster), LOOSE_CAP if job.with_cluster else STRICT_CAP
        found = candidates(thread_library(probe, library, cap, SERIAL))
        scores = [tm_score(hit.ca(len(native)), native.ca, thorough=False) for _, hit in found]
        return Case([hit for _, hit in found], describe(probe, found), np.array(scores), len(native))

    return _cached(folder / "cases" / job.name, make)
