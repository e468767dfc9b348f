"""A drawn blood film with a known truth, and a camera that looks at it. No part of it is a real image."""
