"""What each component changes, and where that depends on another component."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from funnelfold.assessment.ablation.options import AXES, CHOICES
from funnelfold.assessment.statistics import signed_ranks

# The plainest choice on each axis, which the others are set against if the grid has it.
CONTROLS = {"evidence": "none", "search": "monte-carlo", "select": "energy"}
ANY = "any"


def levels(table: DataFrame, axis: str) -> list[str]:
    """Those that the table has, the control first."""
    present = [each for each in CHOICES[axis] if each in set(table[axis])]
    return sorted(present, key=lambda each: each != CONTROLS[axis])


def _summary(changes: Series) -> dict[str, Any]:
    counts = {"domains": len(changes), "higher": int((changes > 0).sum()), "lower": int((changes < 0).sum())}
    return counts | {"mean": changes.mean(), "median": changes.median(), "p": signed_ranks(changes).p}


def holm(p: Series) -> Series:
    """p-values corrected for their number."""
    ordered = p.sort_values(kind="stable")
    return (ordered * np.arange(len(p), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def decoy_changes(decoys: DataFrame, axis: str) -> Iterator[tuple[dict[str, str], DataFrame]]:
    """Each search or kind of evidence less its control, by domain, under each choice on the other axis."""
    other = "search" if axis == "evidence" else "evidence"
    # Energies with different restraints in them cannot be compared.
    energy = "physical_energy" if axis == "evidence" else "energy"
    measures = decoys.set_index([other, axis, "domain"]).sort_index().filter(regex=f"^(gdt_ts|{energy})_")
    measures = measures.rename(columns=lambda name: name.replace(energy, "energy"))
    control, *rest = levels(decoys, axis)
    for under in levels(decoys, other):
        for choice in rest:
            whose = {"axis": axis, "choice": choice, "control": control, "under": under}
            yield whose, measures.loc[under, choice] - measures.loc[under, control]


def decoy_effects(decoys: DataFrame) -> DataFrame:
    """The figures behind the paper's Figures 5 and 7."""
    return DataFrame(
        whose | {"measure": measure} | _summary(changes[measure])
        for axis in ("search", "evidence")
        for whose, changes in decoy_changes(decoys, axis)
        for measure in changes
    )


def _means(picks: DataFrame, *axes: str) -> DataFrame:
    """By domain, GDT_TS for each choice on these axes, averaged over the other axes."""
    return picks.pivot_table("gdt_ts", "domain", list(axes))


def effects(picks: DataFrame) -> DataFrame:
    """Each choice less its control: over the whole grid, and under each choice on another axis."""
    rows = []
    for axis in AXES:
        control, *rest = levels(picks, axis)
        grids = [(ANY, ANY, _means(picks, axis))]
        for other in (each for each in AXES if each != axis and picks[each].nunique() > 1):
            means = _means(picks, other, axis)
            grids += [(other, under, means[under]) for under in levels(picks, other)]
        rows += [
            {"axis": axis, "choice": choice, "control": control, "other_axis": other, "under": under}
            | _summary(means[choice] - means[control])
            for choice in rest
            for other, under, means in grids
        ]
    return DataFrame(rows)


def interactions(picks: DataFrame) -> DataFrame:
    """How much more a choice gains on its control under one choice on another axis than under its control."""
    rows = []
    for axis, other in combinations(AXES, 2):
        means, (control, *rest), (plain, *others) = (
            _means(picks, axis, other),
            levels(picks, axis),
            levels(picks, other),
        )
        for choice in rest:
            gains = means[choice] - means[control]
            rows += [
                {"axis": axis, "choice": choice, "control": control, "other_axis": other}
                | {"under": under, "against": plain}
                | _summary(gains[under] - gains[plain])
                for under in others
            ]
    table = DataFrame(rows)
    return table.assign(p_holm=holm(table.p)).sort_values("p", kind="stable") if rows else table
