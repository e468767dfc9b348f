"""What gives way when the card fills: pictures only, of closed examinations only, the least needed first."""

from smearbox.records.database import Database
from smearbox.records.pictures import Pictures

# A picture stays for as long as its field has a suspect of this kind.
_REPRIEVES = ("verdict IS NOT NULL", "verdict = 'confirmed'", "FALSE")


def give_up_pictures(database: Database, pictures: Pictures, most: int) -> int:
    """Remove the next pictures in line, oldest first, and say how many there were."""
    names: list[str] = []
    with database.write() as connection:
        for reprieve in _REPRIEVES:
            rows = connection.execute(
                f"""SELECT fields.id, picture FROM fields INDEXED BY fields_with_picture
                    CROSS JOIN slides ON slides.id = slide_id
                    CROSS JOIN examinations ON examinations.id = examination_id
                    WHERE picture IS NOT NULL AND NOT open
                      AND NOT EXISTS (SELECT 1 FROM suspects WHERE field_id = fields.id AND {reprieve})
                    ORDER BY fields.id LIMIT ?""",
                (most,),
            ).fetchall()
            if rows:
                ids, names = [(row["id"],) for row in rows], [row["picture"] for row in rows]
                connection.executemany("UPDATE fields SET picture = NULL, other_objects = '[]' WHERE id = ?", ids)
                break
    for name in names:
        pictures.remove(name)
    return len(names)


def remove_strays(database: Database, pictures: Pictures, prefix: str) -> None:
    """Remove the pictures under `prefix` that no field names, such as a power cut or a restore leaves behind."""
    with database.read() as connection:
        rows = connection.execute(
            "SELECT picture FROM fields WHERE picture BETWEEN :prefix AND :prefix || 'g'", {"prefix": prefix}
        )
        named = {picture for (picture,) in rows}
    for name in set(pictures.names(prefix)) - named:
        pictures.remove(name)
