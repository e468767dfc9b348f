"""A hands-free scan. Places are complex: x + iy in um, along the picture's own axes."""
