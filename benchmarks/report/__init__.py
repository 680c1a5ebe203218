"""From stored figures to the tables and the plot in the docs."""
