"""Splits, metrics, intervals and statistical tests."""
