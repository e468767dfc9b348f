"""Write a backup of the records, and put one in their place."""
