import numpy as np
import pytest

from funnelfold import InputError
from funnelfold.formats.psipred import read_psipred

SS2 = """# PSIPRED VFORMAT (PSIPRED V4.0)

   1 M C   1.000  0.000  0.000
   2 K H   0.200  0.700  0.100
   3 X E   0.300  0.150  0.750
"""
HORIZ = """# PSIPRED HFORMAT (PSIPRED V4.0)

Conf: 94
Pred: CH
  AA: MK
       2

Conf: 0
Pred: E
  AA: V
"""


def read(tmp_path, text, sequence="MKV"):
    (tmp_path / "file").write_text(text, newline="\r\n")
    return read_psipred(tmp_path / "file", sequence)


def test_ss2_is_reordered_and_normalised(tmp_path):
    found = read(tmp_path, SS2)
    np.testing.assert_allclose(found, [[0, 0, 1], [0.7, 0.1, 0.2], [0.125, 0.625, 0.25]], atol=0.003)
    assert found.min() > 0


def test_a_horiz_digit_is_the_lead_of_the_state(tmp_path):
    found = read(tmp_path, HORIZ)
    assert found.argmax(axis=1).tolist() == [2, 0, 1]
    np.testing.assert_allclose(np.ptp(found, axis=1), [0.95, 0.45, 0.05], atol=1e-6)
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "sequence", "cause"),
    [
        (SS2, "MRV", "residue 2 is K in it and R in the target"),
        (HORIZ, "MKVA", "it has 3 residues and the target has 4"),
        (SS2[:-8], "MKV", "line 5"),
        (HORIZ.replace("Conf: 0\n", ""), "MKV", "cut short"),
        (">a\nMKV\n", "MKV", "line 1"),
        ("", "MKV", "holds no prediction"),
    ],
)
def test_refusals(tmp_path, text, sequence, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, sequence)
