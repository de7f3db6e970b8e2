"""Which sequences are related, so that a benchmark target never reaches what is fitted."""

from collections.abc import Sequence
from pathlib import Path

import pyhmmer

from funnelfold.formats.fasta import read_sequences

SIGNIFICANT = 1e-3  # E-value
REPORTED_SETS = "casp11_fm", "casp12_fm", "casp12_tbm", "typical"


def relatives(queries: Sequence[str], subjects: Sequence[str]) -> list[list[int]]:
    """For each query, the indices of the subjects that phmmer links to it."""
    alphabet = pyhmmer.easel.Alphabet.amino()
    asked, searched = (
        [pyhmmer.easel.TextSequence(name=str(k), sequence=x).digitize(alphabet) for k, x in enumerate(group)]
        for group in (queries, subjects)
    )
    found = pyhmmer.phmmer(asked, searched, cpus=1, E=SIGNIFICANT)
    return [[int(hit.name) for hit in hits.reported] for hits in found]


def related_to_targets(data: Path, sequences: Sequence[str]) -> list[bool]:
    """Whether each sequence has a relative in a set of `fold/` that is kept for reporting."""
    targets = [
        x.sequence for name in REPORTED_SETS for x in read_sequences(data / "fold" / name / "targets.fasta")
    ]
    backwards = {k for hits in relatives(targets, sequences) for k in hits}
    return [bool(hits) or k in backwards for k, hits in enumerate(relatives(sequences, targets))]
