"""What passes between a reader and an expert: the file that asks, and the text that answers."""
