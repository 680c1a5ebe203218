"""OGA, the online genetic algorithm of Padmalatha, Reddy and Padmaja Rani (IJCA 125:15, 2015)."""

from driftline.kernels.jit import implement
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.evolution.species import Species
from driftline.learners.oga import genome, thresholds, variation
from driftline.learners.oga.formatter import OgaFormatter

implement(
    genome.CONDITION,
    cover_columns=genome.cover_columns,
    cover_sample=genome.cover_sample,
    price=genome.price,
    grow=variation.grow,
    mutate=variation.mutate,
    cross=variation.cross,
    polish=thresholds.round_thresholds,
)


class Oga(RuleLearner):
    """Evolves rules that are boxes, so an oblique or blob-shaped boundary takes many of them."""

    species = Species(
        gene=genome.CONDITION,
        max_genes=genome.MAX_CONDITIONS,
        patience=60,
        formatter=OgaFormatter,
        new_scratch=lambda rows: 0,
        is_sound=genome.is_sound,
    )
