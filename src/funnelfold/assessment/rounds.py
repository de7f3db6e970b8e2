"""Progress between two rounds, measured from a group that ran one method in both (CASP9, section 4.6)."""

import math

from pandas import DataFrame, Series
from scipy.stats import mannwhitneyu

from funnelfold.assessment.improvement import leading_groups, measured, selected
from funnelfold.assessment.result import SELECTIONS, Assessment
from funnelfold.assessment.sieve import check_names
from funnelfold.formats.submissions import NULL

SIDES = "reference over start", "median group over reference", "top group over reference"


def _margins(result: Assessment, reference: str, selection: str, score: str) -> list[tuple[str, Series]]:
    """For each of SIDES, the group and its margin on each target."""
    picks = selected(result.tables["models"], selection)
    gains = picks.pivot(index="target", columns="group", values=f"delta_{score}")
    own = gains.reindex(columns=[reference])[reference]
    others = gains.drop(columns=[reference, NULL], errors="ignore").sub(own, axis=0)
    top = next((name for name in leading_groups(result.groups, selection).group if name != reference), "")
    return [(reference, own), ("", others.median(axis=1)), (top, others.reindex(columns=[top])[top])]


def compare_rounds(
    later: Assessment, earlier: Assessment, reference: str, earlier_reference: str
) -> DataFrame:
    """The reference's own change tells of the targets, and the others' of progress. `p` is Mann-Whitney's."""
    check_names("group", [reference], later.groups.group)
    check_names("group in the earlier round called", [earlier_reference], earlier.groups.group)
    shared = [name for name in measured(later.tables["models"]) if name in measured(earlier.tables["models"])]
    rows = []
    for selection in SELECTIONS:
        for score in shared:
            before = _margins(earlier, earlier_reference, selection, score)
            after = _margins(later, reference, selection, score)
            for side, (old_group, old), (new_group, new) in zip(SIDES, before, after, strict=True):
                old, new = old.dropna(), new.dropna()
                varied = len(old) and len(new) and len({*old, *new}) > 1
                rows.append(
                    {"selection": selection, "score": score, "margin": side}
                    | {"earlier_group": old_group, "earlier_targets": len(old), "earlier": old.mean()}
                    | {"later_group": new_group, "later_targets": len(new), "later": new.mean()}
                    | {"change": new.mean() - old.mean()}
                    | {"p": mannwhitneyu(new, old).pvalue if varied else math.nan}
                )
    return DataFrame(rows)
