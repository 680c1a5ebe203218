"""OGA: an online genetic algorithm that evolves a small set of weighted rules."""
