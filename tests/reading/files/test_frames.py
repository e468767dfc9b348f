import numpy as np
import pytest

from smearbox.reading.files.frames import Footage
from smearbox.station.photos.inbox import MAX_DECODING_BYTES


@pytest.mark.parametrize(
    ("shape", "um_per_px", "fits"),
    [((6120, 8160), 0.06, True), ((6120, 8160), 0.11, False), ((3000, 4000), 0.15, True), ((3000, 4000), 0.3, False)],
)
def test_the_daemon_has_room_for_a_field_of_a_40x_objective_and_scan_for_more(shape, um_per_px, fits):
    picture = np.empty((*shape, 3), np.uint8)
    assert Footage([], most_bytes=MAX_DECODING_BYTES).has_room_to_read(picture, um_per_px) == fits
    assert Footage([]).has_room_to_read(picture, um_per_px)
