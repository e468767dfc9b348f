"""What the administrator has said about the clinic: its name, and its DHIS2 identifiers."""

from collections.abc import Mapping

from smearbox.records.database import Database


def clinic_details(database: Database) -> dict[str, str]:
    with database.read() as connection:
        return {row["key"]: row["value"] for row in connection.execute("SELECT * FROM clinic")}


def set_clinic_details(database: Database, details: Mapping[str, str]) -> None:
    with database.write() as connection:
        connection.executemany("REPLACE INTO clinic (key, value) VALUES (?, ?)", details.items())
