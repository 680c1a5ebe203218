"""OGA, the online genetic algorithm of Padmalatha, Reddy and Padmaja Rani (IJCA 125:15, 2015)."""

from pathlib import Path

from driftline.kernels.jit import implement
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.evolution.species import Species
from driftline.learners.oga import genome, thresholds, variation
from driftline.learners.oga.wording import OgaWording

implement(
    genome.CONDITION,
    cover_block=genome.cover_block,
    cover_window=genome.cover_window,
    cover_sample=genome.cover_sample,
    price=genome.price,
    grow=variation.grow,
    mutate=variation.mutate,
    cross=variation.cross,
    polish=thresholds.round_thresholds,
)


class Oga(RuleLearner):
    """Rules are boxes, so an oblique or blob-shaped boundary takes many of them."""

    species = Species(
        package=Path(__file__).parent,
        gene=genome.CONDITION,
        max_genes=genome.MAX_CONDITIONS,
        patience=60,
        wording=OgaWording,
        new_scratch=lambda rows: 0,
        is_sound=genome.is_sound,
    )
