"""Joining labels to the events that were predicted before them."""
