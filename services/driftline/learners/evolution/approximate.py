"""exp and log in float32 without a library call, so that loops over the window use SIMD."""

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


@summing_subkernel
def logarithm(value: np.float32) -> np.float32:
    """The natural logarithm of a positive value, within 0.001% of it."""
    # Taking the exponent relative to sqrt(1/2) leaves a mantissa around 1, where the series is best.
    bits = f32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    ratio = (mantissa - f32(1)) / (mantissa + f32(1))
    square = ratio * ratio
    series = ratio * (f32(2) + square * (f32(2 / 3) + square * f32(2 / 5)))
    return f32(exponent) * f32(0.6931472) + series
