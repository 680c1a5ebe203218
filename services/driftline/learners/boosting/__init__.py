"""Gradient-boosted trees that are regrown one at a time, over a long memory."""
