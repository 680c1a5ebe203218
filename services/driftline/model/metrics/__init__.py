"""Measures of a model's answers: accuracy, error, calibration and hit rate."""
