"""Only staff get in. Every route needs a signed-in reader, unless it is marked otherwise."""

from smearbox.web.security.door import Access, audit, current_reader
from smearbox.web.security.guard import install
from smearbox.web.security.markers import administrator, public, upload_limit

__all__ = ["Access", "administrator", "audit", "current_reader", "install", "public", "upload_limit"]
