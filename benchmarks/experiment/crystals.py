"""The eight crystals of the benchmark, and how far a placed model lies from the deposited one."""

from pathlib import Path
from typing import NamedTuple

import gemmi
import numpy as np

from benchmarks.experiment.made_crystals import displacement
from funnelfold.experiment.mr.reference import pairings
from funnelfold.formats.structures import read_models
from funnelfold.scores.rigid import gdt

CORE = 2.0  # Å from its partner after superposition, within which a residue counts as the same


class Case(NamedTuple):
    reflections: str
    models: tuple[str, ...]  # the components
    sequences: tuple[str, ...] = ()  # their files; without any, the models are complete
    deposited: str | None = None


CASES = {
    "toxd": Case("1dtx.mtz", ("toxd",), ("1dtx.fasta",), "toxd"),
    "gamma": Case("merged_intensities_native.mtz", ("gamma_model",), (), "gamma_model"),
    "rnase": Case("rnase18_Nat_Complexes.mtz", ("1mgw",), ("rnase.fasta",), "1sar"),
    "mdm2": Case("4hg7-sf.cif.gz", ("4qo4",), ("4hg7.seq",), "4hg7"),
    "beta_blip": Case("beta_blip_P3221.mtz", ("beta", "blip"), ("beta.seq", "blip.seq")),
    **{name: Case(f"{name}.mtz", (f"{name}TS427_1",)) for name in ("T1049", "T1064", "T1082")},
}


def chains_of(path: Path):
    return next(read_models(path)).chains


def distance_from(deposited: Path, placed: Path) -> float:
    """The worst copy's CA RMSD, over the residues that the two structures share when superposed."""
    crystal, targets, pairs = gemmi.read_structure(str(placed)), chains_of(deposited), []
    for chain in chains_of(placed):
        pairs.append([])
        for pairing in pairings([chain], targets):
            true = pairing.reference.ca
            core = np.linalg.norm(gdt(pairing.ca, true).frame.apply(pairing.ca) - true, axis=1) < CORE
            pairs[-1].append((pairing.ca[core], true[core]))
    return displacement(crystal.cell, crystal.find_spacegroup(), pairs)
