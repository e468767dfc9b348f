-- Triggers keep a search index and the monthly totals, so that neither slows down as the register grows.

CREATE VIRTUAL TABLE code_fragments USING fts5 (
    patient_code, content = examinations, content_rowid = id, tokenize = trigram
);
CREATE TRIGGER index_new_code AFTER INSERT ON examinations BEGIN
    INSERT INTO code_fragments (rowid, patient_code) VALUES (new.id, new.patient_code);
END;
CREATE TRIGGER index_changed_code AFTER UPDATE OF patient_code ON examinations BEGIN
    INSERT INTO code_fragments (code_fragments, rowid, patient_code) VALUES ('delete', old.id, old.patient_code);
    INSERT INTO code_fragments (rowid, patient_code) VALUES (new.id, new.patient_code);
END;
CREATE TRIGGER index_deleted_code AFTER DELETE ON examinations BEGIN
    INSERT INTO code_fragments (code_fragments, rowid, patient_code) VALUES ('delete', old.id, old.patient_code);
END;

-- How many signed examinations of each kind a month has. What was not recorded is ''.
CREATE TABLE monthly_totals (
    month TEXT NOT NULL,
    purpose TEXT NOT NULL,
    age_band TEXT NOT NULL,
    sex TEXT NOT NULL,
    outcome TEXT NOT NULL,
    species TEXT NOT NULL,
    examinations INTEGER NOT NULL,
    PRIMARY KEY (month, purpose, age_band, sex, outcome, species)
) WITHOUT ROWID;

CREATE VIEW examination_kinds AS
SELECT
    examinations.id,
    substr(examined_at, 1, 7) AS month,
    iif(simulated, 'simulated', purpose) AS purpose,
    CASE WHEN age_years < 5 THEN '0-4' WHEN age_years < 15 THEN '5-14' WHEN age_years >= 15 THEN '15+' ELSE '' END
        AS age_band,
    coalesce(sex, '') AS sex,
    outcome,
    species
FROM examinations JOIN results ON results.id = result_id;

CREATE TRIGGER take_out_of_totals BEFORE UPDATE ON examinations BEGIN
    INSERT INTO monthly_totals
    SELECT month, purpose, age_band, sex, outcome, species, -1 FROM examination_kinds WHERE id = old.id
    ON CONFLICT DO UPDATE SET examinations = examinations + excluded.examinations;
END;
CREATE TRIGGER put_into_totals AFTER UPDATE ON examinations BEGIN
    INSERT INTO monthly_totals
    SELECT month, purpose, age_band, sex, outcome, species, 1 FROM examination_kinds WHERE id = new.id
    ON CONFLICT DO UPDATE SET examinations = examinations + excluded.examinations;
END;
