-- Two codes are the same if canonical_code, in records/codes.py, gives the same for both.
ALTER TABLE examinations ADD COLUMN canonical TEXT;
UPDATE examinations SET canonical = canonical_code(patient_code);
DROP INDEX examinations_by_code;
CREATE INDEX examinations_by_code ON examinations (canonical);
CREATE TRIGGER spell_new_code AFTER INSERT ON examinations BEGIN
    UPDATE examinations SET canonical = canonical_code(new.patient_code) WHERE id = new.id;
END;
CREATE TRIGGER spell_changed_code AFTER UPDATE OF patient_code ON examinations BEGIN
    UPDATE examinations SET canonical = canonical_code(new.patient_code) WHERE id = new.id;
END;
DROP INDEX control_examinations;
CREATE INDEX control_examinations ON examinations (canonical) WHERE purpose = 'control';

ALTER TABLE control_slides ADD COLUMN canonical TEXT;
UPDATE control_slides SET canonical = canonical_code(code);
DROP INDEX control_slides_by_code;
CREATE INDEX control_slides_by_code ON control_slides (canonical);

-- The results that were signed as a control slide's, with its code at the time. No later correction changes a row.
CREATE TABLE control_results (
    result_id INTEGER PRIMARY KEY REFERENCES results (id),
    canonical TEXT NOT NULL
);
CREATE INDEX control_results_by_code ON control_results (canonical);
INSERT INTO control_results
SELECT results.id, canonical FROM examinations JOIN results ON examination_id = examinations.id
WHERE purpose = 'control' AND NOT simulated;
CREATE TRIGGER list_control_result AFTER UPDATE OF result_id ON examinations
WHEN new.purpose = 'control' AND NOT new.simulated BEGIN
    INSERT INTO control_results VALUES (new.result_id, new.canonical);
END;

-- Readers who have had a slide's answer without a reading in this register. What they sign later is not graded.
CREATE TABLE seen_answers (
    control_id INTEGER NOT NULL REFERENCES control_slides (id),
    reader TEXT NOT NULL,
    after_result INTEGER NOT NULL,
    PRIMARY KEY (control_id, reader)
);
