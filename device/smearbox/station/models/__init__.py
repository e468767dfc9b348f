"""The models in use: installing one, and teaching it."""
