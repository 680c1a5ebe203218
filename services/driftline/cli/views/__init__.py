"""What commands draw for people: tables, charts and progress."""
