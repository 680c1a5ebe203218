"""L2GP, two-layered genetic programming for mixed attributes, on a sliding window."""

from pathlib import Path

from driftline.kernels.jit import implement
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.evolution.species import Species
from driftline.learners.l2gp import constants, covers, outer, simplifying, tree
from driftline.learners.l2gp.wording import L2gpWording

implement(
    tree.GENE,
    cover_block=covers.cover_block,
    cover_window=covers.cover_window,
    cover_sample=constants.cover_sample,
    price=tree.price,
    grow=outer.grow,
    mutate=outer.mutate,
    cross=outer.cross,
    polish=simplifying.simplify,
)


class L2gp(RuleLearner):
    """A tree can follow an oblique or curved boundary, and costs more to evolve than a box."""

    species = Species(
        package=Path(__file__).parent,
        gene=tree.GENE,
        max_genes=tree.MAX_GENES,
        patience=40,  # less than OGA needs, since constants are fitted rather than searched for
        wording=L2gpWording,
        new_scratch=covers.new_scratch,
        is_sound=tree.is_sound,
    )
