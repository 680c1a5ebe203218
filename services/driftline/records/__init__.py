"""What travels: the feature schema, batches of events, and the messages made from them."""
