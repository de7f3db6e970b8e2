from dataclasses import replace

import numpy as np

from funnelfold.api.template_table import alignment_rows
from funnelfold.templates.choice import SUPPORTS, choose, coverage
from funnelfold.templates.template import NO_CLUSTER, Hit


def hit(template, name, first, count, fidelity):
    pairs = np.arange(count)
    return Hit(
        replace(template, name=name), first + pairs, pairs, "", merit=fidelity * count, fidelity=fidelity
    )


def roles(choices):
    return [(each.hit.template.name, each.role) for each in choices]


def test_the_best_that_do_not_overlap_lead_and_each_rejection_has_its_reason(template):
    hits = [
        hit(template, "second", 0, 70, 0.7),
        hit(template, "best", 0, 70, 0.9),
        hit(template, "best", 1, 69, 0.8),
        hit(template, "far behind", 0, 70, 0.5),
        hit(template, "other end", 65, 60, 0.5),
        hit(template, "short", 130, 20, 0.9),
        hit(template, "doubtful", 130, 50, 0.3),
    ]
    choices = choose(hits, [], 200, 0.4)
    assert roles(choices) == [
        ("best", "lead"),
        ("second", "support"),
        ("far behind", "rejected"),
        ("other end", "lead"),
        ("short", "rejected"),
        ("doubtful", "rejected"),
    ]
    reasons = [each.reason for each in choices if each.role == "rejected"]
    assert all(
        word in reason for word, reason in zip(("much better", "short", "under 0.4"), reasons, strict=True)
    )
    assert [np.flatnonzero(mask)[[0, -1]].tolist() for mask in coverage(choices, 200)] == [[0, 69], [70, 124]]


def test_one_template_serves_each_repeat_and_supports_are_limited(template):
    rivals = [hit(template, f"rival {k}", 0, 60, 0.8 - k / 100) for k in range(10)]
    choices = choose(
        [hit(template, "unit", 0, 60, 0.9), hit(template, "unit", 60, 60, 0.9), *rivals], [], 120, 0.4
    )
    assert roles(choices)[:2] == [("unit", "lead")] * 2
    assert sum(each.role == "support" for each in choices) == SUPPORTS


def test_the_users_template_prevails_over_a_better_one(template):
    own = hit(replace(template, cluster=NO_CLUSTER), "mine", 0, 70, 0.3)
    choices = choose([hit(template, "better", 0, 70, 0.9)], [own], 70, 0.4)
    assert roles(choices) == [("mine", "lead"), ("better", "rejected")]
    assert "your template mine" in choices[1].reason


def test_an_alignment_is_written_with_only_its_pairs_facing(template):
    letters = template.structure.sequence
    found = Hit(template, np.array([1, 2, 5, 6]), np.array([0, 1, 3, 4]), "")
    assert alignment_rows(found, "ABCDEFGH") == ("BCDE-FG", f"{letters[:2]}--{letters[2:5]}")
