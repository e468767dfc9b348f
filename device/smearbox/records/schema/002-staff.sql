-- Other tables name a reader in plain text, so a name is never changed and a reader never deleted.
CREATE TABLE readers (
    name TEXT PRIMARY KEY,
    pin_hash TEXT NOT NULL,
    administrator INTEGER NOT NULL,
    active INTEGER NOT NULL DEFAULT 1,
    language TEXT,
    -- In a row. Stored, so that pulling the plug buys no more guesses.
    wrong_pins INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at TEXT,
    reader TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);

-- The clinic's name and its DHIS2 identifiers.
CREATE TABLE clinic (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
