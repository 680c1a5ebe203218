"""OGA, L2GP and IBLStreams in one model, each trusted as far as its recent loss warrants."""
