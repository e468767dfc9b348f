"""What one frame shows."""
