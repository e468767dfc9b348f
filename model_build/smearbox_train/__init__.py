"""Train, adapt, quantize and evaluate smearbox's models on a host computer."""
