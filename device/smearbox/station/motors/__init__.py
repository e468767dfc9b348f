"""The motors at the bench: their thread, and what a reader asks of them. `autoscan` knows how to move."""
