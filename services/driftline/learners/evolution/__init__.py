"""What evolving learners share: the window, rule weights, fitness and selection."""
