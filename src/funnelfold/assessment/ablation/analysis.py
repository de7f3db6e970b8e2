"""From an ablation's trials to its tables (the RBO Aleph paper's Figures 3 to 8 and Table 1)."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from funnelfold.assessment.ablation import effects
from funnelfold.assessment.ablation.options import (
    AXES,
    DEFAULT_VARIANT,
    PAPERS_VARIANT,
    AblateOptions,
    variant_name,
)
from funnelfold.assessment.ablation.trials import Trial
from funnelfold.assessment.standings import margins_over, standings, target_subsets, win_matrix
from funnelfold.assessment.statistics import ranks
from funnelfold.errors import InputError

TABLES = (
    *("variants", "models", "decoys", "searches", "decoy_effects", "effects", "interactions"),
    *("head_to_head", "diagnosis", "failures"),
)
LOW_ENERGY_SHARE = 0.1
LEAST_PRECISION = 30.0  # %; the paper calls 29 to 92 accurate, and 9 and 13 not
RIGHT_FOLD = 0.5  # TM-score
SELECTION_MARGIN = 1.0  # GDT_TS; relaxing a decoy can change it by about this much
OURS = "\0"  # a variant's column among the groups of a round


@dataclass(frozen=True, eq=False)
class Ablation:
    tables: Mapping[str, DataFrame]  # by the names of their files; an analysis without data has none
    options: AblateOptions  # with the choices that were left to the data filled in
    notes: tuple[str, ...] = ()

    @property
    def variants(self) -> DataFrame:
        return self.tables["variants"]

    @property
    def failures(self) -> int:
        return len(self.tables.get("failures", ()))


def _decoy_row(decoys: Mapping[str, list[float]]) -> dict[str, float]:
    """Medians over all decoys and over the tenth with the lowest energy, and the best of any decoy."""
    tenth = np.argsort(decoys["energy"], kind="stable")[: math.ceil(LOW_ENERGY_SHARE * len(decoys["energy"]))]
    row: dict[str, Any] = {"decoys": len(decoys["energy"])}
    for name, best in (("energy", min), ("physical_energy", min), ("gdt_ts", max)):
        values = np.array(decoys[name])
        row |= {f"{name}_all": np.median(values), f"{name}_tenth": np.median(values[tenth])}
        row[f"{name}_best"] = best(values)
    return row | {"tm_score_best": max(decoys["tm_score"])}


def _unpacked(trials: Sequence[Trial], selectors: Sequence[str]) -> tuple[DataFrame, DataFrame]:
    """A row for each domain's set of decoys, and one for each model."""
    decoys, models = [], []
    for trial in trials:
        for own in trial["domains"]:
            whose = {"domain": own["domain"]} | {key: trial[key] for key in ("target", "evidence", "search")}
            decoys.append(whose | {x: own[x] for x in ("coverage", "precision")} | _decoy_row(own["decoys"]))
            models += [
                {"variant": variant_name(trial["evidence"], trial["search"], select)}
                | whose
                | {"select": select, "model": number, "gdt_ts": value}
                for select in selectors
                for number, value in enumerate(own["models"][select], 1)
            ]
    return DataFrame(decoys).astype({"precision": float}), DataFrame(models)


def _searches(trials: Sequence[Trial], decoys: DataFrame) -> DataFrame:
    """CPU seconds are sums over the targets; the rest are means over the domains."""
    keys = ["evidence", "search"]
    table = DataFrame(trials).groupby(keys, sort=False)[["cpu_seconds"]].sum()
    table["cpu_share"] = table.cpu_seconds / table.cpu_seconds.groupby("evidence").transform("mean")
    return table.join(decoys.groupby(keys).mean(numeric_only=True)).reset_index()


def _picks(models: DataFrame) -> dict[str, DataFrame]:
    """For each selection, a row for each competitor and domain."""
    keys = [name for name in ("variant", "group", "domain") if name in models]
    best = models.sort_values("gdt_ts", ascending=False, kind="stable").drop_duplicates(keys)
    return {"first": models[models.model == 1], "best": best.sort_index()}


def _subsets(count: int, options: AblateOptions) -> np.ndarray:
    return target_subsets(count, min(options.drop, count // 2), options.trials, options.seed)


def _in_field(scores: DataFrame, field: DataFrame, options: AblateOptions) -> DataFrame:
    """Table 1: each variant in turn joins the round's groups, on the domains that they have too."""
    shared = scores.index.intersection(field.index)
    field, subsets = field.loc[shared].dropna(axis=1, how="all"), _subsets(len(shared), options)
    rows = {x: standings(field.assign(**{OURS: scores[x]}), options.floor, subsets).loc[OURS] for x in scores}
    columns = {"rank": "rank_in_round", "z_overall": "z_in_round", "mean_rank": "mean_rank_in_round"}
    columns |= {"rank_low": "rank_low", "rank_high": "rank_high"}
    return DataFrame(rows).T[list(columns)].rename(columns=columns).assign(groups=field.shape[1])


def _variants(
    picks: DataFrame, field: DataFrame | None, options: AblateOptions
) -> tuple[DataFrame, DataFrame]:
    """One selection's variants, the best first, and their win matrix as rows."""
    scores = picks.pivot(index="domain", columns="variant", values="gdt_ts")[options.variants]
    wins = win_matrix(scores, _subsets(len(scores), options))
    table = picks.groupby("variant")[list(AXES)].first().loc[options.variants]
    changes, margins = (
        scores.sub(scores[options.baseline], axis=0),
        margins_over(scores, scores[options.baseline]),
    )
    table = table.assign(rank=ranks(scores.mean()), domains=scores.count(), gdt_ts=scores.mean())
    table = table.assign(delta_sum=changes.sum(), delta_mean=margins.delta, delta_median=changes.median())
    table = table.assign(p=margins.p.drop(options.baseline), share_won=wins[options.baseline])
    if field is not None and scores.index.isin(field.domain).any():
        table = table.join(
            _in_field(scores, field.pivot(index="domain", columns="group", values="gdt_ts"), options)
        )
    rivals = wins.rename_axis(columns="rival").stack().dropna().to_frame("wins").reset_index()
    return table.sort_values("rank", kind="stable").reset_index(), rivals


def _diagnosis(picks: dict[str, DataFrame], decoys: DataFrame, field: DataFrame | None) -> DataFrame:
    """Figures 3 and 4: which of the contacts, the sampling and the selection failed on each domain."""
    table = picks["first"][["variant", "domain", "evidence", "search", "gdt_ts"]].rename(
        columns={"gdt_ts": "first"}
    )
    table = table.join(
        picks["best"].set_index(["variant", "domain"]).gdt_ts.rename("best_of_five"), on=["variant", "domain"]
    )
    names = {"precision": "precision", "gdt_ts_all": "median_decoy", "gdt_ts_best": "best_decoy"}
    keys = ["domain", "evidence", "search"]
    table = table.merge(decoys[[*keys, *names, "tm_score_best", "coverage"]].rename(columns=names), on=keys)
    if field is not None:
        table["round_median"] = table.domain.map(field.groupby("domain").gdt_ts.median())
    failed = {
        "contacts": table.precision < LEAST_PRECISION,
        "sampling": table.tm_score_best < RIGHT_FOLD,
        "selection": table["first"] < table.median_decoy - SELECTION_MARGIN,
    }
    table = table.assign(**{name: np.where(each, "failed", "good") for name, each in failed.items()})
    table.loc[table.precision.isna(), "contacts"] = "none"
    return table.drop(columns=["evidence", "search"])


def _by_selection(
    parts: Mapping[str, DataFrame], make: Callable[[DataFrame], DataFrame] = DataFrame
) -> DataFrame:
    tables = [table.assign(selection=name) for name, each in parts.items() if len(table := make(each))]
    if not tables:
        return DataFrame()
    table = pd.concat(tables, ignore_index=True)
    table.insert(int("variant" in table), "selection", table.pop("selection"))
    return table


def _complete(trials: Sequence[Trial]) -> tuple[list[Trial], DataFrame]:
    """Only the targets on which every search ran can be compared."""
    failures = DataFrame([trial for trial in trials if "error" in trial])
    kept = [trial for trial in trials if trial["target"] not in set(failures.get("target", ()))]
    if not kept:
        raise InputError(f"No target went through the whole grid. The first failure: {failures.error[0]}")
    return kept, failures


def analyse(trials: Sequence[Trial], field: DataFrame | None, options: AblateOptions) -> Ablation:
    """`field` has the `domain`, `group`, `model` and `gdt_ts` of a round's models."""
    kept, failures = _complete(trials)
    decoys, models = _unpacked(kept, options.select)
    picks, rivals = _picks(models), {} if field is None else _picks(field)
    usual = [name for name in (DEFAULT_VARIANT, PAPERS_VARIANT) if name in options.variants]
    count, notes = decoys.domain.nunique(), []
    if count // 2 < options.drop:
        notes.append(f"With so few domains, each trial leaves out {count // 2} of them, not {options.drop}.")
    if len(failures):
        notes.append(f"Left out, since a search failed on them: {', '.join(failures.target.unique())}.")
    if field is not None and (absent := sorted(set(decoys.domain) - set(field.domain))):
        notes.append(f"The round has no models of {', '.join(absent)}; ranks in it are by the other domains.")
    baseline = options.baseline or [*usual, *options.variants][0]
    options = replace(options, baseline=baseline, drop=min(options.drop, count // 2))
    compared = {name: _variants(rows, rivals.get(name), options) for name, rows in picks.items()}
    tables = {
        "variants": _by_selection({name: each[0] for name, each in compared.items()}),
        "head_to_head": _by_selection({name: each[1] for name, each in compared.items()}),
        "models": models,
        "decoys": decoys,
        "searches": _searches(kept, decoys),
        "decoy_effects": effects.decoy_effects(decoys),
        "effects": _by_selection(picks, effects.effects),
        "interactions": _by_selection(picks, effects.interactions),
        "diagnosis": _diagnosis(picks, decoys, rivals.get("first")),
        "failures": failures,
    }
    return Ablation({name: table for name, table in tables.items() if len(table)}, options, tuple(notes))
