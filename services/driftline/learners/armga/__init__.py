"""ARMGA: association rules over a sliding window, found by a genetic or an exact search."""
