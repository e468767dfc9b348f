"""What the box keeps: one SQLite database, and the pictures beside it."""
