import numpy as np

from boostlib.datasets import load_mnist
from boostlib.workbook.loading import small_digits


def test_a_feature_is_the_ink_of_one_square_of_the_image_with_that_label():
    images, digits, _, _ = load_mnist()
    rows = np.random.default_rng(0).choice(len(digits), 20, replace=False)
    expected = np.zeros((20, 49))
    for pixel in range(784):
        down, across = divmod(pixel, 28)
        expected[:, 7 * (down // 4) + across // 4] += images[rows, pixel]

    X, y = small_digits(20, np.random.default_rng(0))
    np.testing.assert_array_equal(X, expected)
    np.testing.assert_array_equal(y, digits[rows])
