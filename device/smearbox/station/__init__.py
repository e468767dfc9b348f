"""The daemon: frames and presses in, stored fields out."""
