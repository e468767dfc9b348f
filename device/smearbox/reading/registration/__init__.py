"""Lay each frame on the film that has been counted, so that no film counts twice."""
