"""The genetic search for a new rule, whatever its genome."""
