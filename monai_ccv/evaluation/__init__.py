"""Evaluators, metrics, records and the report."""
