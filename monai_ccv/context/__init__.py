"""Examples, their labels, and choosing among them."""
