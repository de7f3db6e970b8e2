import gzip

import gemmi
import numpy as np
import pytest

from benchmarks.experiment.made_crystals import write_mtz
from funnelfold import InputError
from funnelfold.formats.reflections import read_reflections

CELL, GROUP = gemmi.UnitCell(30, 35, 40, 90, 100, 90), gemmi.SpaceGroup("C 1 2 1")
INDICES = gemmi.make_miller_array(CELL, GROUP, 3.0)
F, OTHER, PHASES = np.random.default_rng(0).rayleigh(50, (3, len(INDICES))).round(2)
ONES = np.ones(len(INDICES))
CALCULATED = {"FC": ("F", OTHER), "PHIC": ("P", PHASES), "FMAP": ("F", OTHER), "PHMAP": ("P", PHASES)}


def mtz(tmp_path, columns, indices=INDICES):
    return write_mtz(tmp_path / "data.mtz", CELL, GROUP, indices, columns)


def by_index(data):
    return dict(zip(map(tuple, data.indices.tolist()), data.values.round(2), strict=True))


TRUTH = dict(zip(map(tuple, INDICES.tolist()), F, strict=True))


def test_measurements_are_picked_among_calculated_columns(tmp_path):
    path = mtz(tmp_path, CALCULATED | {"FP": ("F", F), "SIGFP": ("Q", ONES), "PHIB": ("P", PHASES)})
    data = read_reflections(path)
    assert (data.columns, data.are_intensities, by_index(data)) == ("FP, SIGFP", False, TRUTH)
    for label in ("FC", "FMAP"):
        with pytest.raises(InputError, match=r"not a column of measurements.*one of FP"):
            read_reflections(path, label)


def test_a_file_of_calculated_columns_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no measured.*only FC, PHIC"):
        read_reflections(mtz(tmp_path, CALCULATED | {"F-model": ("F", F), "SIGF-model": ("Q", ONES)}))


def test_two_data_sets_are_named_and_two_forms_of_one_are_not_ambiguous(tmp_path):
    columns = {"FA": ("F", F), "SIGFA": ("Q", ONES), "FB": ("F", OTHER), "SIGFB": ("Q", ONES)}
    with pytest.raises(InputError, match="several data sets; give --columns one of FA, FB"):
        read_reflections(mtz(tmp_path, columns))
    assert by_index(read_reflections(mtz(tmp_path, columns), "fa,sigfa")) == TRUTH
    forms = {"F": ("F", F), "SIGF": ("Q", ONES), "IMEAN": ("J", F**2 - 20), "SIGIMEAN": ("Q", ONES)}
    data = read_reflections(mtz(tmp_path, forms))
    assert data.are_intensities
    assert data.values.min() < 0


def test_friedel_mates_are_averaged_by_their_weights(tmp_path):
    minus = np.where(np.arange(len(F)) % 2, F + 5, np.nan)
    columns = {"I(+)": ("K", F), "SIGI(+)": ("M", ONES), "I(-)": ("K", minus), "SIGI(-)": ("M", 2 * ONES)}
    found = by_index(read_reflections(mtz(tmp_path, columns)))
    assert [found[key] for key in TRUTH] == pytest.approx(F + np.arange(len(F)) % 2)


def test_mmcif_and_gzip_and_other_indices_give_the_same(tmp_path):
    path = mtz(tmp_path, {"FP": ("F", F), "SIGFP": ("Q", ONES)} | CALCULATED, INDICES * [-1, -1, -1])
    text = gemmi.MtzToCif().write_cif_to_string(gemmi.read_mtz_file(str(path)))
    (tmp_path / "a b.txt").write_bytes(gzip.compress(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()))
    (tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("data.mtz", "a b.txt", "packed"):
        data = read_reflections(tmp_path / name)
        assert (by_index(data), data.group.hm) == (TRUTH, GROUP.hm)


@pytest.mark.parametrize("cut", [0, 3, 100, 2000, -2000])
def test_damaged_files_are_refused(tmp_path, cut):
    path = mtz(tmp_path, {"FP": ("F", F), "SIGFP": ("Q", ONES)})
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(InputError, match=r"data\.mtz"):
        read_reflections(path)
