"""Gathering what every source knows about a sequence."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from funnelfold.errors import InputError
from funnelfold.evidence.coevolution import couplings
from funnelfold.evidence.combination import blend, choose_hints, decoy_share, in_order_of
from funnelfold.evidence.epc_map import Decoys, predict_contacts
from funnelfold.evidence.homologues import choose_homologues
from funnelfold.evidence.known import known_hints
from funnelfold.evidence.secondary import local_from_secondary, predict_local
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.epc_decoys import sample_decoys
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.query import Query
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import PairGeometry
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.protein.structure import Floats
from funnelfold.search.schedule import Problem

if TYPE_CHECKING:  # it imports torch
    from funnelfold.evidence.language_model import Evidence, LanguageModel


@dataclass(frozen=True, eq=False)
class Gathered:
    local: LocalStructure
    contacts: Floats | None = None  # (L, L) probabilities
    geometry: PairGeometry | None = None  # only from the network
    used: tuple[str, ...] = ()  # the sources of the contacts


@dataclass(frozen=True, eq=False)
class Sources:
    """All that a batch of predictions shares."""

    options: PredictOptions
    library: Library
    language_model: LanguageModel | None
    dispatcher: Dispatcher

    def gather(self, query: Query) -> Gathered:
        method, model, coupled = self.options.contacts, self.language_model, self._couplings(query)
        coevolution = () if coupled is None else ("coevolution",)
        evidence = model and self._ask_network(model, query, coupled if method == "combined" else None)
        local = evidence.local if evidence and query.secondary is None else _small_model_local(query)
        local = replace(local, profile=evidence.local.profile) if evidence else local
        if evidence and method in ("combined", "language-model") and len(evidence.geometry.pairs):
            used = "language-model", *coevolution
            if method == "combined" and (share := decoy_share(evidence.contacts)):
                contacts = blend(evidence.contacts, self._epc_map(query, coupled), share)
                return Gathered(local, contacts, evidence.geometry, (*used, "epc-map"))
            return Gathered(local, evidence.contacts, evidence.geometry, used)
        if method in ("none", "language-model"):
            return Gathered(local)
        if method == "coevolution" and coupled is not None:
            contacts = in_order_of(coupled, self._epc_map(query, coupled, with_decoys=False))
            return Gathered(local, contacts, used=coevolution)
        return Gathered(local, self._epc_map(query, coupled), used=("epc-map", *coevolution))

    def _couplings(self, query: Query) -> Floats | None:
        method = self.options.contacts
        if query.msa is not None and len(query.msa.rows) > 1:
            return None if method in ("none", "language-model") else couplings(query.msa, self.dispatcher)
        if method == "coevolution":
            raise InputError("Coevolution needs homologues of the sequence, and there are none.")
        return None

    def _ask_network(self, model: LanguageModel, query: Query, coupled: Floats | None) -> Evidence:
        """The couplings and the user's contacts are its hints."""
        claims = [] if coupled is None else [self._epc_map(query, coupled, with_decoys=False)]
        if query.bounds:
            claims.append(known_hints(query.bounds, len(query.sequence)))
        homologues = choose_homologues(query.msa, PLANS[self.options.effort].homologues) if query.msa else []
        return model.predict(
            query.sequence, self.dispatcher, homologues=homologues, hints=choose_hints(claims)
        )

    def _epc_map(self, query: Query, coupled: Floats | None, with_decoys: bool = True) -> Floats:
        local = _small_model_local(query)
        decoys = self._decoys(query.sequence, local) if with_decoys else []
        return predict_contacts(query.sequence, decoys, local, query.msa, coupled, self.dispatcher)

    def _decoys(self, sequence: str, local: LocalStructure) -> list[Decoys]:
        long, short = pick_fragments(self.library, sequence, local, self.dispatcher)
        problem = Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, local)
        rng = np.random.default_rng([self.options.seed, 1])  # apart from the search's
        return sample_decoys(problem, rng, self.dispatcher, PLANS[self.options.effort].blind_decoys)


def _small_model_local(query: Query) -> LocalStructure:
    if query.secondary is None:
        return predict_local(query.sequence, query.msa)
    return local_from_secondary(query.sequence, query.secondary, query.msa)
