"""What evolving learners share: the window, rule weights, fitness and selection.

A generation runs when `schedule` says so. With several classes, it evolves for one of them.

1. Every rule's batch weights take a Newton step (`fitting/newton`).
2. A population is founded from badly predicted examples and from mutants of the current rules.
   Only its weakest member is ever replaced, so the elite survives (`genetic/`).
3. A candidate's fitness is the loss that it would save, G²/2(H+λ) over the errors that it covers,
   less a price for each of its parts. It is estimated on a sample (`fitting/sample`).
4. The winner is measured on the whole window, and joins the set or replaces the weakest rule. A
   rule may be revised or merged, and one that no longer pays its price is dropped (`evaluator`).

In the long memory rules cost more, and must hold in blocks of time that the search has not seen
(`fitting/long_window`). A rule that fits one burst or one season fails that test.
"""
