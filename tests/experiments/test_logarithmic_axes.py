"""Axes of seconds, whose range no author can foresee."""

import itertools

import matplotlib.pyplot as plt
import pytest

from boostlib.experiments import figures


@pytest.mark.parametrize("low", [0.00024, 0.0024, 0.9, 1300])
@pytest.mark.parametrize("factor", [1.06, 1.5, 4, 11, 150, 10_000])
def test_a_narrow_logarithmic_axis_has_a_scale_and_no_labels_that_touch(low, factor):
    figure, ax = plt.subplots(figsize=(3.2, 2))
    ax.plot([low, low * factor], [0, 1])
    figures.logarithmic(ax, "x")
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    plt.close(figure)
    assert len(boxes) >= 2
    assert all(left.x1 < right.x0 for left, right in itertools.pairwise(boxes))
