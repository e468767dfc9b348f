"""The phone pages and their JSON API."""
