"""Linear algebra for a few unknowns, without allocating."""

from driftline.learners.compiling import summing_subkernel
from driftline.learners.contract import Floats


@summing_subkernel
def solve(system: Floats, unknowns: int) -> None:
    """Gauss-Jordan on a positive definite matrix. Column `unknowns` becomes the solution."""
    for pivot in range(unknowns):
        scale = 1 / system[pivot, pivot]
        for column in range(pivot, unknowns + 1):
            system[pivot, column] *= scale
        for row in range(unknowns):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(pivot, unknowns + 1):
                system[row, column] -= factor * system[pivot, column]
