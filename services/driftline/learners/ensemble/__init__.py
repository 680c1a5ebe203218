"""Boosted trees, OGA, L2GP and IBLStreams in one model, each trusted as its answers warrant."""
