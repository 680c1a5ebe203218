"""What the timing matrix is made of: its cells, and the processes that run them."""
