"""What an operator does to a model from outside: load, freeze, export, reset, read rules."""
