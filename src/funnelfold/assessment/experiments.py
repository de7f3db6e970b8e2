"""Refined models against NOE and diffraction data (CASP9, section 5)."""

from pandas import DataFrame

from funnelfold.assessment.difficulty import leaders
from funnelfold.formats.submissions import Role

LIKELY_SOLVED = 7.0  # the Z that Table 3 asks a model to cross


def noe_groups(submissions: DataFrame) -> DataFrame:
    """Falls of the mean violation. In a `discordant` model, that and GDT-HA go opposite ways."""
    rows = submissions.dropna(subset="delta_noe_violation").set_index(["group", "target"])
    gains = rows.delta_noe_violation
    columns = {
        "targets": gains.groupby(["group", "target"]).size().groupby("group").size(),
        "models": gains.groupby("group").size(),
        "first_delta": gains[rows.model == 1].groupby("group").mean(),
        "best_delta": gains.groupby(["group", "target"]).max().groupby("group").mean(),
        "improved": (gains > 0).groupby("group").mean(),
        "discordant": (gains * rows.delta_gdt_ha < 0).groupby("group").mean(),
    }
    return DataFrame(columns).sort_values("best_delta", ascending=False, kind="stable").reset_index()


def mr_targets(models: DataFrame) -> DataFrame:
    """Table 2: the start, the best submission, and the reference as a control."""
    placed, parts = models.dropna(subset="mr_z").sort_values("mr_z", ascending=False, kind="stable"), []
    for prefix, role in (("start", Role.START), ("best", Role.SUBMISSION), ("control", Role.REFERENCE)):
        rows = placed[placed.role == role].drop_duplicates("target").set_index("target")
        parts.append(
            rows.reindex(columns=["mr_z", "mr_pack"]).set_axis([f"{prefix}_z", f"{prefix}_pack"], axis=1)
        )
    start, best, control = parts
    best.insert(0, "best_group", leaders(placed[placed.role == Role.SUBMISSION].sort_index(), "mr_z"))
    return start.join(best, how="right").join(control).sort_index().reset_index()


def mr_groups(models: DataFrame) -> DataFrame:
    """Table 3: of the crystals that the start is unlikely to solve, those that a group's model solves."""
    placed = models[models.role.isin([Role.SUBMISSION, Role.START])].dropna(subset="mr_z")
    unsolved = placed.target[(placed.role == Role.START) & (placed.mr_z <= LIKELY_SOLVED)]
    best = placed[placed.target.isin(unsolved)].groupby(["group", "target"]).mr_z.max()
    table = (best > LIKELY_SOLVED).groupby("group").agg(improved="sum", attempted="size")
    return table.sort_values(["improved", "attempted"], ascending=[False, True], kind="stable").reset_index()
