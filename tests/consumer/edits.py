"""A stream of orders with late labels, and a second month's edits of its model's config."""

import numpy as np

_FIRST = {"amount": "numeric", "country": "nominal", "shop": "entity"}
_MORE = {**_FIRST, "account_age": "numeric"}
_ENSEMBLE = {"features": _MORE, "learner": {"kind": "ensemble"}}
_RIVAL = {"features": {**_MORE, "device": "nominal"}, "learner": {"kind": "oga"}}

FIRST = {"features": _FIRST, "learner": {"kind": "oga"}, "challenger": None}
# Each edit, and the model_version from then on.
EDITS = {
    "Add a feature": ({**FIRST, "features": _MORE}, 2),
    "Replace the learner": ({**_ENSEMBLE, "challenger": None}, 3),
    "Add a challenger": ({**_ENSEMBLE, "challenger": _RIVAL}, 3),
    "Promote it": ({**_RIVAL, "challenger": _ENSEMBLE}, 4),
    "Roll back": ({**_ENSEMBLE, "challenger": _RIVAL}, 5),
}


class Orders:
    """Each order is returned by chance, with a probability that every feature bears on."""

    def __init__(self, count: int, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        amount, age = rng.lognormal(3.5, 1, count).round(2), rng.exponential(300, count).round()
        country, shop, device = (rng.integers(0, size, count) for size in (5, 40, 3))
        logits = 1.2 * (np.log(amount) - 4) + (country == 0) + rng.normal(size=40)[shop]
        self.chances = 1 / (1 + np.exp(1 - logits - 1.5 * (age < 100) - 0.8 * (device == 0)))
        self.outcomes = (rng.random(count) < self.chances).astype(int)
        self._columns = {
            "amount": amount.tolist(),
            "account_age": age.tolist(),
            "country": np.array(["FR", "ES", "DE", "JP", "BR"])[country].tolist(),
            "shop": [f"shop-{number}" for number in shop],
            "device": np.array(["phone", "laptop", "till"])[device].tolist(),
        }

    def event(self, number: int) -> dict:
        return {"id": number} | {name: cells[number] for name, cells in self._columns.items()}

    def label(self, number: int) -> dict:
        return {"id": number, "returned": int(self.outcomes[number])}

    def log_losses(self, chances) -> np.ndarray:
        """For the first orders, given each one's probability of being returned."""
        chances = np.clip(chances, 1e-6, 1 - 1e-6)
        return -np.log(np.where(self.outcomes[: len(chances)], chances, 1 - chances))
