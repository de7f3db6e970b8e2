"""The table of the templates that a prediction used and rejected."""

import re

import numpy as np

from funnelfold.formats.tables import Row
from funnelfold.prediction.pipeline import Prediction
from funnelfold.templates.choice import Choice, hits_in
from funnelfold.templates.template import Hit

COLUMNS = (
    *("template", "role", "reason", "threader", "first", "last", "template_first", "template_last"),
    *("aligned", "identity", "estimated_tm", "query_alignment", "template_alignment"),
)


def alignment_rows(hit: Hit, sequence: str) -> tuple[str, str]:
    """From the first pair to the last; residues that face each other are those that the model pairs."""
    other, upper, lower = hit.template.structure.sequence, "", ""
    before = np.array([hit.query, hit.subject])
    for (i, j), (last_i, last_j) in zip(
        before.T, np.column_stack([before[:, :1], before[:, :-1]]).T, strict=True
    ):
        own, theirs = sequence[last_i + 1 : i], other[last_j + 1 : j]
        upper += own + "-" * len(theirs) + sequence[i]
        lower += "-" * len(own) + theirs + other[j]
    return upper, lower


def _row(choice: Choice, sequence: str, first_residue: int) -> Row:
    hit = choice.hit
    cells = (
        *(hit.template.name, choice.role, choice.reason, hit.threader),
        *(hit.query[[0, -1]] + first_residue).tolist(),
        *hit.template.structure.labels.numbers[hit.subject[[0, -1]]].tolist(),
        *(len(hit), round(100 * hit.identity(sequence)), round(hit.fidelity, 2)),
        *alignment_rows(hit, sequence),
    )
    return dict(zip(COLUMNS, cells, strict=True))


def template_rows(prediction: Prediction, first_residue: int) -> list[Row]:
    """Those used, then the rejected ones from the best down."""
    query = prediction.query
    choices = sorted(prediction.survey.templates, key=lambda choice: choice.role == "rejected")
    absent = {"role": "rejected", "reason": "its structure is not in the library", "threader": "hhsearch"}
    rows = [_row(choice, query.sequence, first_residue) for choice in choices]
    return rows + [{"template": name, **absent} for name in query.templates.not_found]


def casp_parents(prediction: Prediction) -> list[str]:
    """The leads, with the packaged library's `1abcA` written as CASP's `1abc_A`."""
    names = (hit.template.name for hit in hits_in(prediction.survey.templates, "lead"))
    return [re.sub(r"^(\d\w{3})(\w)$", r"\1_\2", re.sub(r"[^!-~]", "_", name)) for name in names]
