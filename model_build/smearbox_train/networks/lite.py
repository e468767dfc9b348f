"""The shipped pair: a lite-YOLO with one head at stride 8, and the trunk of its second look.

Both are plain convolutions, which use an INT8 dot-product unit far better than depthwise ones.
"""

from keras import KerasTensor, layers

from smearbox.vision.bundle import Head
from smearbox_train.networks.layers import Convolutions, unfold

HEADS = (Head(stride=8, anchors_um=((6.0, 6.0),)),)
# The trunk's grid that is trained to judge. The finer ones give the box more features to learn from.
DEEP = "deep"


def body(
    conv: Convolutions, picture: KerasTensor, widths: tuple[int, int, int, int]
) -> tuple[KerasTensor, list[KerasTensor]]:
    """The deepest features, and those that the head reads."""
    half, quarter, eighth, sixteenth = widths
    fine = conv.residual(conv(conv(conv(picture, half, stride=2), quarter, stride=2), eighth, stride=2))
    deepest = conv.residual(conv.residual(conv(fine, sixteenth, stride=2)))
    context = unfold(conv(deepest, 4 * eighth, kernel=1))
    return deepest, [conv(layers.Add()([fine, context]), eighth, kernel=1)]


def trunk(conv: Convolutions, crop: KerasTensor, widths: tuple[int, int, int]) -> dict[str, KerasTensor]:
    half = conv.residual(conv(crop, widths[0], stride=2))
    fine = conv.residual(conv(half, widths[1], stride=2))
    middle = conv.residual(conv(fine, widths[2], stride=2))
    return {"fine": fine, "middle": middle, DEEP: conv(middle, widths[2], stride=2)}


def pooled(side_px: int) -> dict[str, tuple[int, int | None]]:
    """The rows and columns of each of the trunk's grids that features come from. The deep one's are the last."""
    margin = side_px // 20
    return {"fine": (margin, -margin), "middle": (0, None), DEEP: (0, None)}
