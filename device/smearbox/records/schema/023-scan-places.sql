-- Where the motors took a field: the middle of its picture, the height of its best focus, and how far above that this
-- plane lies. Places compare only within one `mounting`, which ends when the box no longer recognises the film in view.
CREATE TABLE scan_places (
    field_id INTEGER PRIMARY KEY REFERENCES fields (id) ON DELETE CASCADE,
    mounting INTEGER NOT NULL,
    x_um REAL NOT NULL,
    y_um REAL NOT NULL,
    height_um REAL NOT NULL,
    rise_um REAL NOT NULL
);
