"""Verification, prompts and their optimisation. Tensors only."""
