"""Fit a network to samples."""
