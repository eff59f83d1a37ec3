"""The CCV paper's experiments, by its own protocol and with none of the product's refinements."""
