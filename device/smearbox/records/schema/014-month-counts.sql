-- What the charts of a year need, kept up by triggers so that they do not slow down as the register grows.
-- `examinations` counts the month's signed examinations whose `figure` has this `value`.
CREATE TABLE month_counts (
    month TEXT NOT NULL,
    figure TEXT NOT NULL,
    value NOT NULL,
    examinations INTEGER NOT NULL,
    PRIMARY KEY (month, figure, value)
) WITHOUT ROWID;

-- Invalid slides count as films, since the worst stain makes them. Control slides do not: others may have stained them.
CREATE VIEW counted_figures AS
SELECT examinations.id, substr(examined_at, 1, 7) AS month, figure,
    CASE figure WHEN 'outcome' THEN outcome WHEN 'stain' THEN round(stain_strength, 2) ELSE film_faults END AS value
FROM examinations JOIN results ON results.id = result_id
    CROSS JOIN (SELECT 'outcome' AS figure UNION ALL SELECT 'stain' UNION ALL SELECT 'faults')
WHERE NOT simulated AND iif(figure = 'outcome', purpose = 'diagnosis', purpose != 'control' AND film_faults IS NOT NULL);

INSERT INTO month_counts SELECT month, figure, value, count(*) FROM counted_figures GROUP BY 1, 2, 3;

CREATE TRIGGER take_out_of_month_counts BEFORE UPDATE OF result_id, examined_at, purpose ON examinations BEGIN
    INSERT INTO month_counts SELECT month, figure, value, -1 FROM counted_figures WHERE id = old.id
    ON CONFLICT DO UPDATE SET examinations = examinations - 1;
END;
CREATE TRIGGER put_into_month_counts AFTER UPDATE OF result_id, examined_at, purpose ON examinations BEGIN
    INSERT INTO month_counts SELECT month, figure, value, 1 FROM counted_figures WHERE id = new.id
    ON CONFLICT DO UPDATE SET examinations = examinations + 1;
END;
