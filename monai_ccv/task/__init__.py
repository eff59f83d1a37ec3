"""All that is fitted from the examples."""
