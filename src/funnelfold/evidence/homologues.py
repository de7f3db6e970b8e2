"""Finding a sequence's homologues in a database, and choosing a few that stand for the family."""

import heapq
import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from funnelfold.formats.database import Block, read_database
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.msa import GAP, Msa
from funnelfold.protein.residues import ALPHABET, residue_types

if TYPE_CHECKING:
    from pyhmmer.plan7 import HMM, Alignment

ROUNDS = 3
INCLUSION = 1e-3  # E-value of a domain, as in jackhmmer
MOST_HITS = 100_000  # the best are kept
MODEL_ROWS = 2000  # hits, evenly spread over the ranks, that build the next round's model

LEAST_COVERAGE = 0.75  # of the query, for a homologue that stands for the family
MOST_IDENTITIES = (0.6, 0.75, 0.9)  # between those chosen; each is tried if the last gave too few

_STANDARD = str.maketrans("UOBZJ*uobzj", "CKXXXXckxxx")


class _Hit(NamedTuple):
    p_value: float
    negative_score: float  # ranks the hits whose P-values round to nought
    row: str  # as in A3M


def search_database(sequence: str, database_path: Path | str, dispatcher: Dispatcher = SERIAL) -> Msa:
    """Search as jackhmmer does, for up to three rounds. The file is streamed once a round."""
    hits: list[_Hit] = []
    for number in range(1, ROUNDS + 1):
        before, model = len(hits), _model(sequence, hits)
        hits = _search(model, database_path, dispatcher, f"Homologues, round {number}")
        if len(hits) <= before or len(hits) == MOST_HITS:
            break
    rows = [sequence, *(re.sub("[a-z]+", "", hit.row) for hit in hits)]
    return Msa(sequence, np.stack([residue_types(row) for row in rows])).thinned()


def _model(sequence: str, hits: list[_Hit]) -> HMM:
    """A profile with one match state for each residue of the query."""
    from pyhmmer import easel, plan7

    alphabet = easel.Alphabet.amino()
    builder, background = plan7.Builder(alphabet, architecture="hand"), plan7.Background(alphabet)
    if not hits:
        query = easel.TextSequence(name="query", sequence=sequence).digitize(alphabet)
        return builder.build(query, background)[0]
    rows = [sequence, *(hit.row for hit in hits[:: -(-len(hits) // MODEL_ROWS)])]
    text = "".join(f">{number}\n{row}\n" for number, row in enumerate(rows))
    with easel.MSAFile(io.BytesIO(text.encode()), "a2m", digital=True, alphabet=alphabet) as file:
        family = next(file)
    family.name = "query"
    return builder.build_msa(family, background)[0]


def _search(model: HMM, path: Path | str, dispatcher: Dispatcher, task: str) -> list[_Hit]:
    """The included domains, best first. E-values wait for the end, when the database's size is known."""
    size = 0

    def candidates() -> Iterator[_Hit]:
        nonlocal size
        dispatcher.progress.update(task, 0, 100)
        for hits, count, share in dispatcher.stream(partial(_search_block, model), read_database(path)):
            size += count
            dispatcher.progress.update(task, int(100 * share), 100)
            yield from hits

    best = heapq.nsmallest(MOST_HITS, candidates())
    return [hit for hit in best if hit.p_value * size <= INCLUSION]


def _search_block(model: HMM, block: Block) -> tuple[list[_Hit], int, float]:
    from pyhmmer.plan7 import Pipeline

    hits = [
        _Hit(domain.pvalue, -domain.score, _row(domain.alignment, model.M))
        for hit in Pipeline(model.alphabet).search_hmm(model, block.sequences)
        for domain in hit.domains
        if domain.pvalue <= INCLUSION
    ]
    return hits, len(block.sequences), block.share_read


def _row(alignment: Alignment, length: int) -> str:
    aligned = alignment.target_sequence
    if "*" in aligned:  # a stop has no lower case to mark it as an insertion
        pairs = zip(alignment.hmm_sequence, aligned, strict=True)
        aligned = "".join("x" if pair == (".", "*") else pair[1] for pair in pairs)
    return "-" * (alignment.hmm_from - 1) + aligned.translate(_STANDARD) + "-" * (length - alignment.hmm_to)


def choose_homologues(msa: Msa, count: int) -> list[str]:
    """Up to `count` homologues unlike the query and each other, their gaps filled from the query.

    Those that fit the family's profile best come first: they are the least likely to be misaligned.
    """
    rows = msa.rows[(msa.rows != GAP).mean(axis=1) >= LEAST_COVERAGE]
    logs = np.log(msa.profile())
    logs = np.column_stack([logs, logs.mean(axis=1)])  # a gap fits as badly as a residue at random
    fit = logs[np.arange(rows.shape[1]), rows].sum(axis=1)
    filled = np.where(rows == GAP, msa.rows[0], rows)[np.argsort(-fit, kind="stable")]
    nearest = (filled == msa.rows[0]).mean(axis=1)  # identity to the query or to one already chosen
    chosen: list[str] = []
    for most_identity in MOST_IDENTITIES:
        while len(chosen) < count and (distinct := nearest <= most_identity).any():
            row = filled[distinct.argmax()]
            chosen.append("".join(ALPHABET[state] for state in row))
            nearest = np.maximum(nearest, (filled == row).mean(axis=1))
    return chosen
