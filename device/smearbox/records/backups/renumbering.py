"""No id of a slide, a field or a suspect is used twice, so that a page left open never acts on another patient's."""

import secrets
import sqlite3

# Each table, and what other tables call its id.
_NUMBERED = {
    "slides": ("slide_id", "last_slide_fitted", "last_slide_proved"),
    "fields": ("field_id",),
    "suspects": ("suspect_id",),
}
_FAR = 10**8


def keep_ids_apart(both: sqlite3.Connection) -> None:
    """Move another box's ids past those that the `live` register gave out. Serial numbers are printed, and stay."""
    keeper = "(SELECT identity FROM {}.boxes ORDER BY position DESC)"
    clash = f"SELECT 1 FROM live.slides WHERE {keeper.format('main')} != {keeper.format('live')}"
    if not both.execute(clash).fetchone():
        return
    columns = both.execute(
        """SELECT tables.name, columns.name FROM main.sqlite_master AS tables, pragma_table_info(tables.name) AS columns
           WHERE tables.type = 'table'"""
    ).fetchall()
    for table, references in _NUMBERED.items():
        # Past the backup's own ids too, since they are moved one by one.
        (shift,) = both.execute(
            """SELECT coalesce(max(seq), 0) FROM (
                   SELECT * FROM main.sqlite_sequence UNION SELECT * FROM live.sqlite_sequence) WHERE name = ?""",
            (table,),
        ).fetchone()
        for holder, column in [(table, "id"), *(each for each in columns if each[1] in references)]:
            both.execute(f'UPDATE main."{holder}" SET {column} = {column} + ?', (shift,))
        both.execute("UPDATE main.sqlite_sequence SET seq = seq + ? WHERE name = ?", (shift, table))


def leave_lost_ids(connection: sqlite3.Connection) -> None:
    """An empty register cannot know the ids of the damaged one before it, so it begins far from any that is likely."""
    counters = [(table, _FAR + secrets.randbelow(9 * _FAR)) for table in _NUMBERED]
    connection.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", counters)
