"""Gathering what every source knows about a sequence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from funnelfold.errors import InputError
from funnelfold.evidence.coevolution import couplings
from funnelfold.evidence.combination import choose_hints, in_order_of
from funnelfold.evidence.epc_map import Decoys, predict_contacts
from funnelfold.evidence.homologues import choose_homologues
from funnelfold.evidence.known import known_hints
from funnelfold.evidence.secondary import local_from_secondary, predict_local
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.epc_decoys import sample_decoys
from funnelfold.prediction.options import Contacts, PredictOptions
from funnelfold.prediction.query import Query
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import PairGeometry
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.protein.structure import Floats
from funnelfold.search.schedule import Problem

if TYPE_CHECKING:  # it imports torch
    from funnelfold.evidence.language_model import LanguageModel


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
    language_model: "LanguageModel | None"
    dispatcher: Dispatcher

    def gather(self, query: Query) -> Gathered:
        """With a language model, the `combined` method hands the other sources to its network as hints."""
        method, model = self.options.contacts, self.language_model
        if method == "combined" and model is None:
            method = "epc-map"
        maps, geometry, local = self._maps(query, method), None, None
        if model is not None:
            hints = [*maps.values()] if method == "combined" else []
            if query.bounds:
                hints.append(known_hints(query.bounds, len(query.sequence)))
            homologues = (
                choose_homologues(query.msa, PLANS[self.options.effort].homologues) if query.msa else []
            )
            evidence = model.predict(
                query.sequence, self.dispatcher, homologues=homologues, hints=choose_hints(hints)
            )
            local = evidence.local
            if method in ("combined", "language-model") and len(evidence.geometry.pairs):
                geometry, maps = evidence.geometry, {"language-model": evidence.contacts} | maps
        if local is None or query.secondary is not None:
            local = _small_model_local(query)
        return Gathered(local, next(iter(maps.values()), None), geometry, tuple(maps))

    def _maps(self, query: Query, method: Contacts) -> dict[str, Floats]:
        """The method's contact probabilities that need no language model, by source."""
        sequence, msa, coupled = query.sequence, query.msa, None
        if method in ("none", "language-model"):
            return {}
        if msa is not None and len(msa.rows) > 1:
            coupled = couplings(msa, self.dispatcher)
        elif method == "coevolution":
            raise InputError("Coevolution needs homologues of the sequence, and there are none.")
        elif method == "combined":
            return {}
        local = _small_model_local(query)
        decoys = self._decoys(sequence, local) if method == "epc-map" else []
        contacts = predict_contacts(sequence, decoys, local, msa, coupled, self.dispatcher)
        if method == "coevolution" and coupled is not None:
            contacts = in_order_of(coupled, contacts)
        return {"epc-map" if decoys else "coevolution": contacts}

    def _decoys(self, sequence: str, local: LocalStructure) -> list[Decoys]:
        long, short = pick_fragments(self.library, sequence, local, self.dispatcher)
        problem = Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, local)
        rng = np.random.default_rng([self.options.seed, 1])  # apart from the search's
        return sample_decoys(problem, rng, self.dispatcher, PLANS[self.options.effort].blind_decoys)


def _small_model_local(query: Query) -> LocalStructure:
    if query.secondary is None:
        return predict_local(query.sequence, query.msa)
    return local_from_secondary(query.sequence, query.secondary, query.msa)
