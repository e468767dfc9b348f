from registers import database, pictures

__all__ = ["database", "pictures"]
