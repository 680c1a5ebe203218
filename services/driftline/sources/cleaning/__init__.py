"""Reading text cells as the numbers, dates and categories that they stand for."""
