"""Stretches that do not fold as a soluble domain does."""

from typing import Literal, NamedTuple

from funnelfold.evidence.domains.disorder import disordered
from funnelfold.evidence.domains.membrane import membrane_helices, signal_peptide
from funnelfold.protein.domains import span_text
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats


class Region(NamedTuple):
    kind: Literal["disordered tail", "signal peptide", "membrane helix"]
    start: int  # indices, with the stop left out
    stop: int

    def text(self, first_residue: int = 1) -> str:
        return f"{self.kind} {span_text(slice(self.start, self.stop), first_residue)}"


def find_regions(sequence: str, local: LocalStructure, contacts: Floats | None = None) -> list[Region]:
    """In the order of the sequence. The first tail begins where a signal peptide ends."""
    mature = signal_peptide(sequence)
    regions = [Region("signal peptide", 0, mature)] if mature else []
    regions += [
        Region("membrane helix", each.start, each.stop) for each in membrane_helices(sequence, mature)
    ]
    regions += [
        Region("disordered tail", each.start, each.stop)
        for each in disordered(sequence, local, contacts, mature)
        if each.start == mature or each.stop == len(sequence)
    ]
    return sorted(regions, key=lambda region: region.start)
