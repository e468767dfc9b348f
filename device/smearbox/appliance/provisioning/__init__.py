"""Give a box its name, its Wi-Fi and its clinic: on a laptop, from its card, or from a file."""
