import io

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.ndimage import minimum_filter

from funnelfold.report.contact_map import Truth, contact_map, contact_map_png


def one_contact(length, value=1.0):
    scores = np.zeros((length, length), np.float32)
    scores[3, length - 5] = scores[length - 5, 3] = value
    return scores


def colour_at(figure, picture, x, y):
    across, up = figure.axes[0].transData.transform((x, y))
    return picture[round(len(picture) - up), round(across), :3]


def drawn(*arguments):
    figure, picture = contact_map(*arguments), io.BytesIO()
    figure.savefig(picture, format="png")
    picture.seek(0)
    return figure, imread(picture)


@pytest.mark.parametrize(("length", "value"), [(20, 1), (2500, 1), (60, 85)])
def test_a_lone_contact_is_seen_at_the_users_numbers(length, value):
    scores = np.roll(one_contact(length, value), (length // 4, -length // 4), axis=(0, 1))
    i, j = np.argwhere(scores)[0] + 101
    figure, picture = drawn("a", scores, 101, None)
    assert colour_at(figure, minimum_filter(picture, (3, 3, 1)), j, i).max() < 0.15  # to within a pixel
    assert colour_at(figure, picture, j - length // 10, i).min() > 0.85


def test_the_truth_is_below_the_diagonal():
    distances = np.full((40, 40), 20.0)
    distances[3, 35] = distances[35, 3] = distances[12, 28] = distances[28, 12] = 5
    distances[38:] = distances[:, 38:] = np.nan
    figure, picture = drawn("a", one_contact(40), 0, Truth(distances, np.array([(3, 35), (7, 22)])))
    assert colour_at(figure, picture, 35, 3).max() < 0.15
    assert colour_at(figure, picture, 3, 35).argmax() == 2  # blue
    assert np.ptp(colour_at(figure, picture, 7, 22)) > 0.5 and colour_at(figure, picture, 7, 22).argmax() == 0
    assert colour_at(figure, picture, 12, 28) == pytest.approx(0.7, abs=0.03)
    assert [text.get_text() for text in figure.legends[0].texts][1:] == [
        "1 right",
        "1 wrong",
        "Not in the reference",
    ]


def test_a_name_stays_text_and_an_empty_map_is_drawn():
    truth = Truth(np.zeros((2, 2)), np.empty((0, 2), int))
    assert contact_map_png(r"$\notmath^$", np.full((2, 2), np.nan), truth=truth).startswith(b"\x89PNG")
