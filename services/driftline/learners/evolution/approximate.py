"""exp in float32 without a library call, so that loops over the window use SIMD."""

import numpy as np

from driftline.learners.compiling import summing_subkernel

f32 = np.float32


@summing_subkernel
def decay(exponent: np.float32) -> np.float32:
    """e to a power of at most zero, within 0.1%. It stops at e**-25, well clear of denormals."""
    x = max(exponent, f32(-25)) * f32(1 / 128)
    power = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * f32(1 / 24))))
    for _ in range(7):
        power *= power
    return power
