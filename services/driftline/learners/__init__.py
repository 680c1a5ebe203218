"""The learner contract and the learners that keep it."""
