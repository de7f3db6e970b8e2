"""The chains and families that EPC-map is trained, tuned and tested on, and their decoys."""

import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.evidence.homstrad import Family, homstrad_families
from funnelfold.evidence.epc_map import potential
from funnelfold.evidence.epc_map.decoys import Consensus, Decoys
from funnelfold.evidence.epc_map.physics import Window
from funnelfold.evidence.secondary import predict_local
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.epc_decoys import sample_decoys
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.msa import Msa
from funnelfold.protein.restraints import CONTACT_UPPER, NO_RESTRAINTS
from funnelfold.protein.structure import Structure
from funnelfold.scores.contacts import contact_distances
from funnelfold.search.schedule import Problem
from training.corpus import Chain, one_per_cluster, read_corpus
from training.relatives import related_to_targets, relatives

SHORTEST, USUAL, LONGEST = 50, 150, 220  # residues
LONG_EVERY = 4  # of the clusters over USUAL, one in this many is used
TRAINING_CHAINS, TUNING_CHAINS, TEST_CHAINS = 130, 60, 100
FITTING_FAMILIES, TEST_FAMILIES = 36, 36


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    structure: Structure
    clusters: list[int]  # of the library, that hold the chain or its relatives
    msa: Msa | None = None

    @cached_property
    def local(self) -> LocalStructure:
        return predict_local(self.structure.sequence, self.msa)

    def contacts(self) -> np.ndarray:
        """(L, L): 1, 0, or NaN where the structure does not tell."""
        distances = contact_distances(self.structure, np.arange(len(self.structure)), len(self.structure))
        return np.where(np.isnan(distances), np.nan, distances < CONTACT_UPPER).astype(np.float32)

    def sample(self) -> list[Decoys]:
        sequence, library = self.structure.sequence, Library.packaged().without_clusters(self.clusters)
        long, short = pick_fragments(library, sequence, self.local)
        problem = Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, self.local)
        return sample_decoys(problem, np.random.default_rng(0), SERIAL)


@dataclass(frozen=True, eq=False)
class Cases:
    """No two sets share a cluster, and no relative of a HOMSTRAD family is trained on."""

    data: Path
    cache: Path

    def decoys(self, case: Case) -> list[Decoys]:
        path = self.cache / "decoys" / f"{case.name}.npz"
        if not path.exists():
            (decoys,), buffer = case.sample(), io.BytesIO()
            np.savez(buffer, torsions=decoys.torsions, energies=decoys.energies)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(buffer.getvalue())
        with np.load(path) as archive:
            return [Decoys(0, archive["torsions"], archive["energies"])]

    def window(self, case: Case) -> Window:
        sequence, (decoys,) = case.structure.sequence, self.decoys(case)
        shares = potential.composition(sequence, case.msa)
        logits = potential.contact_potential(shares, case.local)
        return Window(shares, case.local, logits, Consensus.of(sequence, decoys))

    @cached_property
    def _families(self) -> list[Family]:
        return list(homstrad_families(self.data))

    @cached_property
    def _family_clusters(self) -> list[list[int]]:
        path = self.cache / "homstrad_clusters.json"
        if not path.exists():
            library = Library.packaged()
            subjects = [library.sequence(k) for k in range(len(library))]
            found = relatives([family.msa.sequence for family in self._families], subjects)
            self.cache.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps([np.unique(library.clusters[hits]).tolist() for hits in found]))
        return json.loads(path.read_text())

    def _shuffled(self, split: str) -> list[Chain]:
        chains = read_corpus(self.data, "backbones", split)
        distinct = one_per_cluster(x for x in chains if SHORTEST <= len(x.structure) <= LONGEST)
        return [distinct[k] for k in np.random.default_rng(0).permutation(len(distinct))]

    @staticmethod
    def _mostly_short(chains: list[Chain]) -> list[Case]:
        kept = [x for k, x in enumerate(chains) if len(x.structure) <= USUAL or k % LONG_EVERY == 0]
        return [Case(x.row["id"], x.structure, [int(x.row["cluster"])]) for x in kept]

    @cached_property
    def _barred(self) -> set[int]:
        return {cluster for clusters in self._family_clusters for cluster in clusters}

    @cached_property
    def training(self) -> list[Case]:
        chains = [x for x in self._shuffled("train") if int(x.row["cluster"]) not in self._barred]
        return self._mostly_short(chains)[:TRAINING_CHAINS]

    def without_decoys(self) -> list[Case]:
        """The other clusters of `train`, for the contact potential."""
        taken = self._barred | {case.clusters[0] for case in self.training}
        chains = (
            x for x in read_corpus(self.data, "backbones", "train") if len(x.structure) <= potential.LONGEST
        )
        kept = one_per_cluster(x for x in chains if int(x.row["cluster"]) not in taken)
        return [Case(x.row["id"], x.structure, []) for x in kept]

    @cached_property
    def _valid(self) -> list[Case]:
        return self._mostly_short(self._shuffled("valid"))

    @property
    def tuning(self) -> list[Case]:
        return self._valid[:TUNING_CHAINS]

    @property
    def test(self) -> list[Case]:
        return self._valid[TUNING_CHAINS:][:TEST_CHAINS]

    @cached_property
    def _usable_families(self) -> list[Case]:
        related = related_to_targets(self.data, [family.msa.sequence for family in self._families])
        rows = zip(self._families, self._family_clusters, related, strict=True)
        return [Case(f"family-{x.name}", x.structure, own, x.msa) for x, own, barred in rows if not barred]

    @cached_property
    def fitting_families(self) -> list[Case]:
        return self._usable_families[::3][:FITTING_FAMILIES]

    @cached_property
    def test_families(self) -> list[Case]:
        """Unrelated to those that are fitted on."""
        others = [case for case in self._usable_families if case not in self.fitting_families]
        found = relatives(
            *([x.structure.sequence for x in group] for group in (others, self.fitting_families))
        )
        return [case for case, hits in zip(others, found, strict=True) if not hits][:TEST_FAMILIES]
