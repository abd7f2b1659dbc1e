"""Matrix products that stay on the caller's thread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_MULTIPLICATIONS = 1 << 18  # OpenBLAS does this many on one thread.


def product(rows: NDArray[Any], matrix: NDArray[Any]) -> NDArray[Any]:
    """Returns `rows @ matrix`, a few rows at a time.

    A larger product wakes the threads of OpenBLAS, which then spin on every other core for longer than a search takes.
    Its setting for that is left alone, because it is the whole program's.
    """
    step = max(_MOST_MULTIPLICATIONS // max(matrix.size, 1), 1)
    result = np.empty((len(rows), *matrix.shape[1:]), np.result_type(rows, matrix))
    for start in range(0, len(rows), step):
        np.matmul(rows[start : start + step], matrix, out=result[start : start + step])
    return result
