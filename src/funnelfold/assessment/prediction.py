"""The analyses of the RBO Aleph paper (Mabrouk et al. 2016), from scores to tables."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from pandas import DataFrame

from funnelfold.assessment import contacts
from funnelfold.assessment.difficulty import leaders
from funnelfold.assessment.options import AssessOptions
from funnelfold.assessment.result import Assessment
from funnelfold.assessment.sieve import WHOSE, Sieve, as_table, check_names, exclusion_notes, lookalikes
from funnelfold.assessment.standings import against_field, margins_over, standings, target_subsets, win_matrix
from funnelfold.assessment.statistics import casp_z, plain_z
from funnelfold.formats.submissions import RANKED_MODELS, Role, ScoreRow

TABLES = (
    *("groups", "targets", "models", "exclusions", "comparison", "head_to_head"),
    *("contacts", "contact_groups", "contact_comparison", "contact_correlations"),
)
MOST_RIVALS = 200  # the groups that meet head to head, whose pairs grow as the square


def _picks(models: DataFrame) -> dict[str, DataFrame]:
    """For each selection that any group has, a row for each group and target."""
    best = models.sort_values("gdt_ts", ascending=False, kind="stable").drop_duplicates(["target", "group"])
    picks = {"first": models[models.model == 1], "best": best.sort_index()}
    return {selection: rows for selection, rows in picks.items() if len(rows)}


def _model_table(models: DataFrame, picks: dict[str, DataFrame], scores: dict[str, DataFrame]) -> DataFrame:
    table = models[[*WHOSE, "gdt_ts", "source"]].copy()
    for selection, rows in picks.items():
        for name, method in ((f"plain_z_{selection}", plain_z), (f"z_{selection}", casp_z)):
            z = method(scores[selection]).stack().rename(name)
            table[name] = rows.join(z, on=["target", "group"])[name]
    return table.reset_index(drop=True)


def _target_table(models: DataFrame, picks: dict[str, DataFrame]) -> DataFrame:
    by_target = models.groupby("target")
    table = DataFrame({"groups": by_target.group.nunique(), "models": by_target.size()})
    for selection, rows in picks.items():
        figures = rows.groupby("target").gdt_ts.agg(median="median", highest="max")
        table = table.join(figures.assign(winner=leaders(rows, "gdt_ts")).add_suffix(f"_{selection}"))
    return table.reset_index()


def _stacked(parts: dict[str, DataFrame]) -> DataFrame:
    """The selections' tables as one, with `selection` as its second column."""
    table = pd.concat(parts, names=["selection"]).reset_index()
    table.insert(1, "selection", table.pop("selection"))
    return table


def _structure_tables(
    models: DataFrame, options: AssessOptions
) -> tuple[dict[str, DataFrame], AssessOptions]:
    picks = _picks(models)
    scores = {
        name: rows.pivot(index="target", columns="group", values="gdt_ts") for name, rows in picks.items()
    }
    drop = min(options.drop, min(map(len, scores.values())) // 2)
    group, groups, comparisons, wins = options.group, {}, {}, {}
    for selection, table in scores.items():
        subsets = target_subsets(len(table), drop, options.trials, options.seed)
        ranked = standings(table, options.floor, subsets)
        ranked.insert(4, "gdt_ts", table.mean())
        group = ranked.index[0] if group is None else group
        rivals = [name for place, name in enumerate(ranked.index) if place < MOST_RIVALS or name == group]
        matrix = win_matrix(table[rivals], subsets).rename_axis(columns="rival")
        wins[selection] = matrix.stack().dropna().to_frame("wins")
        if group in table:
            ranked = ranked.join(margins_over(table.drop(columns=group), table[group]).add_suffix("_gdt_ts"))
            field = against_field(table, group, ranked.index).rename(columns={"score": "gdt_ts"})
            comparisons[selection] = field.drop(columns="top_five_mean")
        groups[selection] = ranked
    tables = {"groups": _stacked(groups), "targets": _target_table(models, picks)}
    tables |= {"models": _model_table(models, picks, scores), "head_to_head": _stacked(wins)}
    if comparisons:
        tables["comparison"] = _stacked(comparisons)
        tables["comparison"].insert(1, "group", group)
    return tables, replace(options, group=group, drop=drop)


def _contact_tables(
    lists: DataFrame, models: DataFrame | None, options: AssessOptions
) -> dict[str, DataFrame]:
    groups, lists = contacts.contact_groups(lists, options.floor), contacts.contact_z(lists)
    tables = {"contact_groups": groups}
    tables["contact_comparison"] = contacts.contact_comparison(lists, groups, options.group)
    if models is not None and "z_first" in models:
        first = models[models.model == 1].set_index(["target", "group"]).z_first.rename("z_structure")
        lists = lists.join(first, on=["target", "group"])
        tables["contact_correlations"] = contacts.contact_correlations(lists)
    return tables | {"contacts": lists}


def assess_prediction(rows: Sequence[ScoreRow], options: AssessOptions) -> Assessment:
    table = as_table(rows, options)
    models = Sieve(table[table.role.isin([Role.SUBMISSION, Role.ENSEMBLE]) | (table.group == "")])
    models.drop(models.rows.role != Role.SUBMISSION, "unranked", f"Only models 1 to {RANKED_MODELS} count.")
    models.need("gdt_ts")
    models.drop_duplicates("gdt_ts")
    lists = Sieve(table[table.role == Role.CONTACTS])
    lists.drop(lists.rows.model != 1, "unranked", "Only the first list of contacts counts.")
    lists.need("acc")
    lists.drop_duplicates("acc")
    if models.rows.empty and lists.rows.empty:
        raise (models if len(models.exclusions) else lists).refusal("No group has a prediction to assess.")
    names = {*models.rows.group, *lists.rows.group}
    check_names("group", [options.group], names)
    exclusions = pd.concat([models.exclusions, lists.exclusions], ignore_index=True)
    notes = exclusion_notes(exclusions) + lookalikes("group", names) + lookalikes("target", table.target)
    tables, used = _structure_tables(models.rows, options) if len(models.rows) else ({}, options)
    if used.drop < options.drop:
        notes.append(f"With so few targets, each trial leaves out {used.drop} of them, not {options.drop}.")
    if len(lists.rows):
        tables |= _contact_tables(lists.rows, tables.get("models"), used)
    always = {"groups": DataFrame(columns=["group", "selection", "rank", "targets", "z_overall"])}
    always |= {"targets": DataFrame(columns=["target"]), "exclusions": exclusions}
    return Assessment(always | {name: x for name, x in tables.items() if len(x)}, used, tuple(notes))
