"""Getting bytes and lines out of files, pipes and URLs."""
