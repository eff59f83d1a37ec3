"""Labelled folders as users have them, and batches made from them."""
