"""Bring the card of a bundle that an earlier release wrote to the present format, as the bundle is opened.

The file itself stays as it is, since every slide that it read names its hash.
"""

from collections.abc import Callable
from typing import Any


def upgraded(card: Any, shipped_losses: Callable[[str], Any]) -> Any:
    """`card` is parsed JSON. What is no card of an earlier format comes back as it is."""
    match card:
        # Format 1 knew nothing of poor film, so it borrows what that takes from the shipped model.
        case {"format": 1, "film": film, "thresholds": {"parasite": parasite, **cells}, "performance": {**rates}}:
            performance = rates | {"threshold": parasite, "losses": shipped_losses(film)}
            card = card | {"format": 2, "cell_thresholds": cells, "performance": performance}
    match card:
        # The second look of format 2 pooled fixed parts of two grids, and its recipe told how to tune another trunk.
        case {"format": 2, "second_look": {**look}, "recipe": {**recipe}}:
            recipe.pop("second_look", None)
            look["pooled"] = {"fine": (1, -1), "deep": (1, None)}
            return card | {"format": 3, "second_look": look, "recipe": recipe, "started_from": look.get("trunk")}
        case {"format": 2}:
            return card | {"format": 3}
    return card
