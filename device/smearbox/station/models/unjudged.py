"""Judge the proposals that a register of release 0.2.0 still had waiting. Its migration has made them suspects."""

from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from smearbox.records.database import Database
from smearbox.records.fields import find_field
from smearbox.records.pictures import Pictures
from smearbox.records.slides import find_slide
from smearbox.records.suspects import add_suspect, forget_unjudged, keep_look, remove_suspect, unjudged_suspects
from smearbox.station.models.detectors import Models
from smearbox.station.refusals import RefusedError, found


def judge_leftovers(database: Database, pictures: Pictures, models: Models) -> None:
    """Those whose model or picture is lost stay suspects, for a reader to judge."""
    with database.read() as connection:
        leftovers = unjudged_suspects(connection)
    if not leftovers:
        return
    with database.write() as connection:
        forget_unjudged(connection)
        for field_id, sights in groupby(leftovers, attrgetter("field_id")):
            with suppress(RefusedError):
                field = found(find_field(connection, field_id))
                slide = found(find_slide(connection, field.slide_id))
                detector = models.detector_of(slide)
                view = detector.look(found(pictures.read(found(field.picture))), field.um_per_px)
                for sight in sights:
                    seen, key = detector.look_at(view, sight.box), found(sight.object_key)
                    remove_suspect(connection, sight.suspect.id)
                    if seen.score >= slide.performance.threshold:
                        suspect_id = add_suspect(connection, field_id, seen, key)
                        keep_look(connection, suspect_id, slide.base_sha256, seen.look)
