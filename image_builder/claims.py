"""How the tests of an image report."""

from image_builder.tools import BuildError


class CheckError(BuildError):
    """The image did not do what it should."""


def show(passed: object, claim: str) -> None:
    """Print a claim that holds, and stop at one that does not."""
    if not passed:
        raise CheckError(f"Not so: {claim}")
    print(f"  ok  {claim}", flush=True)
