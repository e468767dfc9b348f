"""From labelled fields to batches of augmented crops and their targets. No TensorFlow."""
