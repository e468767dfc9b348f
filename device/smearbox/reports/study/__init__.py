"""A study: a sheet of results against a sheet of references, for `smearbox compare`."""
