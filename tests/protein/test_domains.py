import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from funnelfold.protein.domains import Domains


def test_an_inserted_domain_worked_by_hand():
    domains = Domains(np.repeat([7, 2, 7], [56, 121, 173]))
    assert len(domains) == 2
    assert domains.segments(0) == [slice(0, 56), slice(177, 350)]
    assert domains.residues(1).tolist() == list(range(56, 177))
    assert domains.text() == "1-56,178-350;57-177"
    assert domains.text(101) == "101-156,278-450;157-277"


def test_a_single_domain():
    assert (len(Domains.single(76)), Domains.single(76).text()) == (1, "1-76")


@given(st.lists(st.integers(0, 9), min_size=1))
def test_domains_are_numbered_by_their_first_residues(labels):
    order = list(dict.fromkeys(labels))
    assert Domains(np.array(labels)).labels.tolist() == [order.index(label) for label in labels]
