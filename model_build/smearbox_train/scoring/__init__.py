"""Measure a detector against labels."""
