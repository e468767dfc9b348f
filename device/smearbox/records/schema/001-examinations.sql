-- Ids are never used twice (AUTOINCREMENT), so a phone that is behind cannot act on somebody else's row.
-- Times are local ISO date-times, and null while the clock is not trusted.

-- One patient's visit. Its id is the register's serial number.
CREATE TABLE examinations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    patient_code TEXT NOT NULL COLLATE NOCASE,
    age_years REAL,
    sex TEXT,
    purpose TEXT NOT NULL,
    white_cells_per_ul REAL,
    red_cells_per_ul REAL,
    simulated INTEGER NOT NULL,
    examined_at TEXT,
    reader TEXT NOT NULL,
    -- The result in force. One whose count is pending leaves the examination open.
    result_id INTEGER REFERENCES results (id),
    open INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX examinations_by_code ON examinations (patient_code);
CREATE INDEX examinations_by_time ON examinations (examined_at);
CREATE INDEX open_examinations ON examinations (id) WHERE open;

-- One film of an examination, with the model that read it and that model's measured performance (JSON).
CREATE TABLE slides (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    examination_id INTEGER NOT NULL REFERENCES examinations (id) ON DELETE CASCADE,
    film TEXT NOT NULL,
    bundle_sha256 TEXT NOT NULL,
    performance TEXT NOT NULL,
    on_stage INTEGER NOT NULL DEFAULT 0,
    UNIQUE (examination_id, film)
);
CREATE UNIQUE INDEX one_slide_on_stage ON slides (on_stage) WHERE on_stage;

-- What one press, or one step of a sweep, added. The scale, the size and all boxes are the stored picture's.
CREATE TABLE fields (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    slide_id INTEGER NOT NULL REFERENCES slides (id) ON DELETE CASCADE,
    -- Chosen by the caller, so that a press sent twice counts once.
    press_key TEXT UNIQUE,
    area_mm2 REAL NOT NULL,
    cells INTEGER NOT NULL,
    -- Null where none was needed, or where it gave way to a full card.
    picture TEXT,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    um_per_px REAL NOT NULL,
    -- The cells, and the suspects that an earlier field had counted: JSON rows of label, score, x, y, width, height.
    other_objects TEXT NOT NULL
);
CREATE INDEX fields_by_slide ON fields (slide_id);
CREATE INDEX fields_with_picture ON fields (id) WHERE picture IS NOT NULL;
CREATE INDEX fields_by_picture ON fields (picture) WHERE picture IS NOT NULL;

-- What the slide reader needs to know a field's film again after a restart. Dropped when the examination closes.
CREATE TABLE traces (
    field_id INTEGER PRIMARY KEY REFERENCES fields (id) ON DELETE CASCADE,
    trace BLOB NOT NULL
);

CREATE TABLE suspects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    field_id INTEGER NOT NULL REFERENCES fields (id) ON DELETE CASCADE,
    -- Rows of one slide with the same key are one object, seen again more clearly. Null in one that the reader marked.
    object_key INTEGER,
    score REAL NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    width REAL NOT NULL,
    height REAL NOT NULL,
    -- The reader's correction, else the model's.
    stage TEXT,
    -- Marked by the reader, and not by the model.
    marked INTEGER NOT NULL DEFAULT 0,
    verdict TEXT,
    reader TEXT
);
CREATE INDEX suspects_by_field ON suspects (field_id);

CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    examination_id INTEGER NOT NULL REFERENCES examinations (id),
    outcome TEXT NOT NULL,
    method TEXT NOT NULL,
    film TEXT NOT NULL,
    -- Both are lists, joined by commas.
    species TEXT NOT NULL DEFAULT '',
    stages TEXT NOT NULL DEFAULT '',
    gametocytes TEXT NOT NULL DEFAULT 'not-assessed',
    hand_parasites INTEGER,
    hand_cells INTEGER,
    count_pending INTEGER NOT NULL DEFAULT 0,
    invalid_reason TEXT NOT NULL DEFAULT '',
    -- JSON, as it was reported: later models and thresholds do not change it.
    density TEXT,
    per_ul REAL GENERATED ALWAYS AS (json_extract(density, '$.per_ul')),
    detection_limit_per_ul REAL,
    -- What the box itself made of the examination at that moment. Null if it read no field.
    box_finding TEXT,
    box_per_ul REAL,
    standard_fields REAL NOT NULL DEFAULT 0,
    reader TEXT NOT NULL,
    signed_at TEXT NOT NULL,
    -- Why the former result was amended. Empty in the first result, and in one that only adds a pending count.
    amendment TEXT NOT NULL DEFAULT ''
);
CREATE INDEX results_by_examination ON results (examination_id);

CREATE TRIGGER results_are_never_changed BEFORE UPDATE ON results
BEGIN SELECT RAISE(ABORT, 'a signed result is never changed'); END;
CREATE TRIGGER results_are_never_deleted BEFORE DELETE ON results
BEGIN SELECT RAISE(ABORT, 'a signed result is never deleted'); END;
