"""The loan applicants of Agrawal, Imielinski and Swami (1993)."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.kernels.types import Floats
from driftline.sources.generators.concepts import BinaryConceptGenerator, Verdicts
from driftline.sources.generators.generator import named

_EDUCATION = ("none", "school", "college", "bachelor", "graduate")
_CARS = tuple(f"make_{number}" for number in range(1, 21))
_ZONES = tuple(f"zone_{number}" for number in range(1, 10))


class Agrawal(BinaryConceptGenerator):
    """A lender whose policy drifts through the paper's functions 1, 2, 3, 7 and 6."""

    target = "decision"
    classes = ("decline", "approve")
    concept_count = 5

    @property
    def draws(self) -> int:
        return 9

    def examples(self, uniform: Floats) -> tuple[pl.DataFrame, Verdicts]:
        draws = iter(uniform)

        def between(low: int, high: int) -> NDArray[np.int64]:
            return np.asarray(next(draws) * (high - low + 1), np.int64) + low

        salary = between(20_000, 150_000)
        commission = between(10_000, 75_000) * (salary < 75_000)
        age = between(20, 80)
        education = between(0, len(_EDUCATION) - 1)
        zone = between(0, len(_ZONES) - 1)
        loan = between(0, 500_000)
        features = {
            "salary": salary,
            "commission": commission,
            "age": age,
            "education": named(_EDUCATION, education),
            "car": named(_CARS, between(0, len(_CARS) - 1)),
            "zone": named(_ZONES, zone),
            "house_value": (len(_ZONES) - zone) * between(50_000, 150_000),
            "house_years": between(1, 30),
            "loan": loan,
        }

        band = np.digitize(age, [40, 60])
        floor = np.array([50_000, 75_000, 25_000])[band]
        income = salary + commission
        concepts = [
            band != 1,
            (floor <= salary) & (salary <= floor + 50_000),
            (band <= education) & (education <= np.array([1, 3, 4])[band]),
            2 * income / 3 - loan / 5 > 20_000,
            (floor <= income) & (income <= floor + 50_000),
        ]
        return pl.DataFrame(features), concepts
