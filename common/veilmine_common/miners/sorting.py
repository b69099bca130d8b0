"""Sorting short lists inside a kernel. numba's own sort takes seconds to compile."""

from typing import Any

from numpy.typing import NDArray

from veilmine_common.miners.kernel import inner_kernel, unsigned


@inner_kernel
def sort_first(numbers: NDArray[Any], count: int) -> None:
    """By Shell's method, in place."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, count):
            moving, place = numbers[start], start
            while place >= gap and numbers[unsigned(place - gap)] > moving:
                numbers[unsigned(place)] = numbers[unsigned(place - gap)]
                place -= gap
            numbers[unsigned(place)] = moving
        gap //= 3
