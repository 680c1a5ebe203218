"""Running the other tools on our rows."""
