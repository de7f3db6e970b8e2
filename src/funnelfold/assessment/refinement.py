"""The analyses of the CASP9 refinement assessment (MacCallum et al. 2011), from scores to tables."""

from collections.abc import Sequence

from funnelfold.assessment import difficulty, experiments, habits
from funnelfold.assessment.improvement import group_table, improvements, measured, sensitivity
from funnelfold.assessment.options import WEIGHTS, AssessOptions
from funnelfold.assessment.result import Assessment
from funnelfold.assessment.sieve import Sieve, as_table, exclusion_notes, lookalikes
from funnelfold.errors import InputError
from funnelfold.formats.submissions import Role, ScoreRow

TABLES = (
    *("groups", "targets", "models", "exclusions", "scores", "sensitivity", "ranking", "breadth"),
    *("difficulty", "correlations", "ensembles", "noe_groups", "mr_targets", "mr_groups", "rounds"),
)


def _sieved(rows: Sequence[ScoreRow], options: AssessOptions) -> Sieve:
    table = as_table(rows, options)
    sieve = Sieve(table[table.role != Role.CONTACTS])
    sieve.need("gdt_ha")
    sieve.drop_duplicates("gdt_ha")
    sieve.drop_incomplete()
    startless = ~sieve.rows.target.isin(sieve.of(Role.START).target)
    reason = "Its target has no start: a file named start.pdb, or a row whose model is 'start'."
    sieve.drop(startless, "no start", reason)
    if sieve.of(Role.SUBMISSION).empty and sieve.of(Role.ENSEMBLE).empty:
        raise sieve.refusal("No group has a model to assess.")
    answered = sieve.rows.target[sieve.rows.role.isin([Role.SUBMISSION, Role.ENSEMBLE])]
    sieve.drop(~sieve.rows.target.isin(answered), "no models", "No group has a model of its target.")
    return sieve


def assess_refinement(rows: Sequence[ScoreRow], options: AssessOptions) -> Assessment:
    sieve = _sieved(rows, options)
    models = improvements(sieve.rows, options.all_weights)
    names, submissions = measured(models), models[models.role == Role.SUBMISSION]
    if not any(options.all_weights[name] for name in names):
        raise InputError(f"The scores at hand are {', '.join(names)}; give one of them a weight above 0.")
    groups = group_table(models, options.min_targets)
    targets = difficulty.target_table(submissions, models[models.role == Role.START])
    optional = {"ensembles": habits.ensembles(models)}
    if len(submissions):
        optional |= {
            "scores": difficulty.score_summary(submissions),
            "sensitivity": sensitivity(models, groups, options),
            "ranking": habits.ranking_ability(submissions, groups),
            "breadth": habits.breadth(submissions),
            "difficulty": difficulty.difficulty(targets, names),
            "correlations": difficulty.correlations(submissions),
        }
    if "delta_noe_violation" in models:
        optional["noe_groups"] = experiments.noe_groups(submissions)
    if "mr_z" in models:
        optional |= {"mr_targets": experiments.mr_targets(models), "mr_groups": experiments.mr_groups(models)}
    tables = {"groups": groups, "targets": targets, "models": models, "exclusions": sieve.exclusions}
    notes = exclusion_notes(sieve.exclusions)
    notes += lookalikes("group", models.group) + lookalikes("target", models.target)
    if absent := [name for name in WEIGHTS if name not in names]:
        notes.append(f"The overall score is without {', '.join(absent)}, which the input lacks.")
    if partial := int(submissions[names].isna().any(axis=1).sum()):
        notes.append(f"{partial} models lack a score; their overall score is the weighted mean of the rest.")
    return Assessment(tables | {name: x for name, x in optional.items() if len(x)}, options, tuple(notes))
