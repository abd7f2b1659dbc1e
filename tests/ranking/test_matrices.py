"""Products that are worked out a few rows at a time."""

import numpy as np
import pytest

from memvouch._util.matrices import product


@pytest.mark.parametrize(
    ("rows", "shape"), [(0, (256, 11)), (8, (256, 128)), (9, (256, 128)), (2000, (384,)), (3, (600, 600)), (5, (4, 0))]
)
def test_a_product_in_parts_is_the_whole_product(rows, shape):
    random = np.random.default_rng(rows)
    left = random.integers(-9, 9, (rows, shape[0])).astype(np.float32)
    right = random.integers(-9, 9, shape).astype(np.float32)
    np.testing.assert_array_equal(product(left, right), left @ right, strict=True)
