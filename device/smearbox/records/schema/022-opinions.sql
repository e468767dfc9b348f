-- Some suspects of a slide, sent to an expert. The file and its answers carry the random key, and no id of the register.
CREATE TABLE opinion_requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    slide_id INTEGER NOT NULL REFERENCES slides (id) ON DELETE CASCADE,
    question TEXT NOT NULL,
    reader TEXT NOT NULL,
    asked_at TEXT
);
CREATE INDEX opinion_requests_by_slide ON opinion_requests (slide_id);

-- `number` is the suspect's place in the file, from 1. It keeps its place, and the expert's word, if its field is undone.
CREATE TABLE asked_suspects (
    request_id INTEGER NOT NULL REFERENCES opinion_requests (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    suspect_id INTEGER REFERENCES suspects (id) ON DELETE SET NULL,
    PRIMARY KEY (request_id, number)
);
CREATE INDEX asked_suspects_by_suspect ON asked_suspects (suspect_id);

CREATE TABLE opinions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request_id INTEGER NOT NULL REFERENCES opinion_requests (id) ON DELETE CASCADE,
    expert TEXT NOT NULL,
    -- Both are lists, joined by commas. The calls are in the order of the suspects' numbers.
    calls TEXT NOT NULL,
    species TEXT NOT NULL,
    note TEXT NOT NULL,
    -- Whether the answer came with a checksum.
    checked INTEGER NOT NULL,
    -- Who pasted it, and when.
    reader TEXT NOT NULL,
    pasted_at TEXT
);
CREATE INDEX opinions_by_request ON opinions (request_id);
