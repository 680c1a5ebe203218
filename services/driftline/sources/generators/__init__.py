"""Seeded synthetic streams, named by specs such as `agrawal:seed=3,noise=0.05`."""

from driftline.sources.generators.agrawal import Agrawal
from driftline.sources.generators.baskets import ShoppingBaskets
from driftline.sources.generators.friedman import Friedman
from driftline.sources.generators.generator import StreamGenerator
from driftline.sources.generators.hyperplane import Hyperplane, RotatingHyperplane
from driftline.sources.generators.led import Led
from driftline.sources.generators.payments import Payments
from driftline.sources.generators.rbf import RandomRbf
from driftline.sources.generators.sea import Sea
from driftline.sources.generators.shops import Shops
from driftline.sources.generators.stagger import Stagger

GENERATORS: dict[str, type[StreamGenerator]] = {
    "agrawal": Agrawal,
    "baskets": ShoppingBaskets,
    "friedman": Friedman,
    "hyperplane": Hyperplane,
    "led": Led,
    "payments": Payments,
    "rbf": RandomRbf,
    "rotating_hyperplane": RotatingHyperplane,
    "sea": Sea,
    "shops": Shops,
    "stagger": Stagger,
}
