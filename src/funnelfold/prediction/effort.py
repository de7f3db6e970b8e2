"""What each level of effort buys."""

from dataclasses import dataclass

from funnelfold.prediction.epc_decoys import DECOYS
from funnelfold.prediction.options import Effort
from funnelfold.search.folding import Budget
from funnelfold.search.hybrid import Rounds


@dataclass(frozen=True)
class Plan:
    rounds: Rounds  # of the hybrid search
    budget: Budget  # of the other two
    relax_repeats: int
    homologues: int  # of an alignment, that the language model also reads
    blind_decoys: int  # for EPC-map
    combinations: int  # of the domains' models and linkers
    assemblies: int  # the best of those, which get all atoms


PLANS: dict[Effort, Plan] = {
    "quick": Plan(
        Rounds(founders=6, rounds=1, runs=4, patience=1, refined=5),
        Budget(population=20, length=0.7, funnels=4, refined_per_funnel=2),
        relax_repeats=1,
        homologues=2,
        blind_decoys=DECOYS // 3,
        combinations=75,
        assemblies=5,
    ),
    "standard": Plan(
        Rounds(founders=10, rounds=6, runs=6, patience=2, refined=8),
        Budget(population=80, length=1, funnels=8),
        relax_repeats=2,
        homologues=4,
        blind_decoys=DECOYS,
        combinations=200,
        assemblies=6,
    ),
    "thorough": Plan(
        Rounds(founders=64, rounds=40, runs=24, patience=8, refined=32, length=2),
        Budget(population=1000, length=2, funnels=40),
        relax_repeats=10,
        homologues=16,
        blind_decoys=4 * DECOYS,
        combinations=2000,
        assemblies=24,
    ),
}
