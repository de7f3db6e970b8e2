"""The CASP9 group ranking in plain Python, written apart from the product to check it."""

from collections import defaultdict
from statistics import mean, median

WEIGHTS = {"gdt_ha": 4, "rmsd": -1, "gdc_sc": 1, "sphere_grinder": 1, "molprobity": -1}  # signed


def _overall(model, field):
    total = weights = 0
    for name, weight in WEIGHTS.items():
        if name in model:
            values = [each[name] for each in field if name in each]
            centre = median(values)
            deviations = [abs(value - centre) for value in values]
            scale = 1.4826 * median(deviations) or 1.2533 * mean(deviations) or 1
            total, weights = total + weight * (model[name] - centre) / scale, weights + abs(weight)
    return total / weights


def plain_groups(targets):
    """From {target: {(group, model): scores}}, with the start as ("Null", 1).

    Gives {(group, selection): (mean overall Z, the improvement in GDT-HA on each target)}.
    """
    found = defaultdict(list)
    for models in targets.values():
        overall = {key: _overall(scores, models.values()) for key, scores in models.items()}
        for group in {group for group, _ in models}:
            own = sorted(key for key in models if key[0] == group)
            for selection, key in (("first", (group, 1)), ("best", max(own, key=overall.get))):
                if key in models:
                    gain = models[key]["gdt_ha"] - models["Null", 1]["gdt_ha"]
                    found[group, selection].append((overall[key], round(gain, 6)))
    return {key: (mean(z for z, _ in rows), [gain for _, gain in rows]) for key, rows in found.items()}
