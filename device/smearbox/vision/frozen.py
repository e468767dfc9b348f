"""Notice a camera that has hung, and sends its last frame again and again."""

import zlib

from smearbox.vision.detection import Picture

_REPEATS = 5
_ROWS_COMPARED = 16


class FrozenCameraWatch:
    """A live sensor's noise makes every frame differ, even with the stage at rest."""

    def __init__(self) -> None:
        self._checksum: int | None = None
        self._repeats = 0

    def is_frozen(self, picture: Picture) -> bool:
        rows = picture[:: max(len(picture) // _ROWS_COMPARED, 1)]
        checksum = zlib.crc32(rows.tobytes())
        # With the lamp off or at full glare, a working camera's frames are identical too.
        repeated = checksum == self._checksum and bool((rows != rows[0, 0]).any())
        self._checksum, self._repeats = checksum, self._repeats + 1 if repeated else 1
        return self._repeats >= _REPEATS
