-- The monthly sample for a blind second read. `result_id` is the result that was in force at the draw, so that a
-- later amendment cannot turn a disagreement into an agreement. The last four columns are null until it is re-read.
CREATE TABLE second_reads (
    examination_id INTEGER PRIMARY KEY REFERENCES examinations (id),
    result_id INTEGER NOT NULL REFERENCES results (id),
    month TEXT NOT NULL,
    reader TEXT,
    outcome TEXT,
    per_ul REAL,
    read_at TEXT
);
CREATE INDEX second_reads_by_month ON second_reads (month);

-- What is known of each control slide. An examination with the purpose 'control' names one by its patient code.
CREATE TABLE control_slides (
    code TEXT PRIMARY KEY COLLATE NOCASE,
    positive INTEGER NOT NULL,
    per_ul REAL
);
CREATE INDEX control_examinations ON examinations (id) WHERE purpose = 'control';

CREATE INDEX results_by_box_and_eye ON results (id) WHERE box_finding IS NOT NULL AND method != 'box';
