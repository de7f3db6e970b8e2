"""The chains of known domains, the 300 of them that are held out, and the network's view of each."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.checkpoints import Size
from funnelfold.evidence.geometry_model import GeometryModel
from funnelfold.evidence.language_model import LanguageModel
from funnelfold.formats.files import write_atomic
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats
from training.geometry.feature_cache import FeatureCache
from training.geometry.sample import sample_chains
from training.relatives import related_to_targets, relatives

HELD_OUT = 300


@dataclass(frozen=True, eq=False)
class Divided:
    name: str
    sequence: str
    labels: NDArray[np.intp]  # (L,) each residue's domain, and -1 for the few that are in none

    @property
    def domains(self) -> int:
        return int(self.labels.max()) + 1


def boundaries(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The first residue after each change of domain."""
    placed = np.flatnonzero(labels >= 0)
    return placed[1:][np.diff(labels[placed]) != 0]


def _divided(row: dict[str, str]) -> Divided:
    labels = np.full(len(row["sequence"]), -1)
    for number, domain in enumerate(row["boundaries"].split(";")):
        for segment in domain.split(","):
            first, last = map(int, segment.split("-"))
            labels[first - 1 : last] = number
    return Divided(row["id"], row["sequence"], labels)


def read_chains(data: Path) -> tuple[list[Divided], list[Divided]]:
    """The held-out chains and the others, both in a fixed random order."""
    with (data / "domains" / "chains.tsv").open() as file:
        chains = [_divided(row) for row in csv.DictReader(file, delimiter="\t")]
    shuffled = [chains[k] for k in np.random.default_rng(0).permutation(len(chains))]
    return shuffled[:HELD_OUT], shuffled[HELD_OUT:]


def unrelated(data: Path, chains: list[Divided], held_out: list[Divided]) -> list[Divided]:
    """Those without a relative among the held-out chains or the targets of `fold/`."""
    sequences = [chain.sequence for chain in chains]
    kin = relatives(sequences, [chain.sequence for chain in held_out]), related_to_targets(data, sequences)
    return [chain for chain, *related in zip(chains, *kin, strict=True) if not any(related)]


@dataclass(frozen=True)
class MapCache:
    """The network's predictions, kept on disk. The large language model runs in 8 bits where it can."""

    data: Path
    folder: Path
    size: Size = "large"

    @cached_property
    def model(self) -> LanguageModel:
        esm = FeatureCache(self.folder, self.size, sample_chains(self.data, "train")).esm
        return LanguageModel(esm, GeometryModel.load(self.size).to(esm.device))

    def read(self, chain: Divided) -> tuple[LocalStructure, Floats]:
        path = self.folder / self.size / f"{chain.name}.npz"
        if not path.exists():
            evidence, buffer = self.model.predict(chain.sequence), io.BytesIO()
            arrays = vars(evidence.local) | {"contacts": evidence.contacts}
            np.savez(buffer, **{name: x.astype(np.float16) for name, x in arrays.items() if x is not None})
            write_atomic(path, buffer.getvalue())
        with np.load(path) as archive:
            arrays = {name: archive[name].astype(np.float32) for name in archive}
        contacts = arrays.pop("contacts")
        return LocalStructure(**arrays), contacts
