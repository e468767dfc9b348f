"""Adapt a trained model to one clinic's microscope."""
