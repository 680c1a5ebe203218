"""L2GP, two-layered genetic programming for mixed attributes, on a sliding window."""

from driftline.kernels.jit import implement
from driftline.learners.evolution.learner import RuleLearner
from driftline.learners.evolution.species import Species
from driftline.learners.l2gp import constants, covers, outer, simplifying, tree
from driftline.learners.l2gp.formatter import L2gpFormatter

implement(
    tree.GENE,
    cover_columns=covers.cover_columns,
    cover_sample=constants.cover_sample,
    price=tree.price,
    grow=outer.grow,
    mutate=outer.mutate,
    cross=outer.cross,
    polish=simplifying.simplify,
)


class L2gp(RuleLearner):
    """Evolves trees, which can follow an oblique or curved boundary but cost more than boxes."""

    species = Species(
        gene=tree.GENE,
        max_genes=tree.MAX_GENES,
        patience=40,  # less than OGA needs, since constants are fitted rather than searched for
        formatter=L2gpFormatter,
        new_scratch=covers.new_scratch,
        is_sound=tree.is_sound,
    )
