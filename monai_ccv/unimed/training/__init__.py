"""Losses, the schedule and the training engine."""
