"""Making a tree as plain as it can be while it covers the same examples."""

from driftline.kernels.jit import subkernel
from driftline.learners.evolution.fitting.covers import word_count
from driftline.learners.evolution.fitting.window import Window
from driftline.learners.evolution.genetic.genomes import Genome, copy_genome, cover_window, length
from driftline.learners.l2gp.covers import CONTEXT, TRIAL, TreeScratch
from driftline.learners.l2gp.tree import MAX_FACTORS, SAME_LEAF, TERM, leaf_end, remove


@subkernel
def simplify(genome: Genome, window: Window, scratch: TreeScratch) -> None:
    trial, cover, trial_cover = scratch.trial, scratch.covers[CONTEXT], scratch.covers[TRIAL]
    cover_window(genome, window, scratch, cover)
    for head in range(length(genome) - 1, -1, -1):
        if genome[head]["link"] == SAME_LEAF or (
            head == 0 and leaf_end(genome, head) == length(genome)
        ):
            continue
        copy_genome(genome, trial)
        remove(trial, head, leaf_end(trial, head))
        cover_window(trial, window, scratch, trial_cover)
        changed = 0
        for word in range(word_count(window.totals[0]["size"])):
            changed |= cover[word] ^ trial_cover[word]
        if not changed:
            copy_genome(trial, genome)
    _sort_terms(genome)


@subkernel
def _sort_terms(genome: Genome) -> None:
    for index in range(1, length(genome)):
        for place in range(index, 0, -1):
            later, earlier = genome[place], genome[place - 1]
            inside = later["op"] == TERM and later["link"] == SAME_LEAF
            if not inside or earlier["features"][0] <= later["features"][0]:
                break
            later["values"], earlier["values"] = earlier["values"], later["values"]
            later["divides"], earlier["divides"] = earlier["divides"], later["divides"]
            for factor in range(MAX_FACTORS):
                moved = later["features"][factor]
                later["features"][factor] = earlier["features"][factor]
                earlier["features"][factor] = moved
