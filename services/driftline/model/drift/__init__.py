"""Notices when quality falls, says what changed, and when it is back."""
