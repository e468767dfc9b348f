"""What a test needs from the machine."""

import os

import pytest


def need(present, reason):
    """Skip the test where something is missing. CI must have everything, so there it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
