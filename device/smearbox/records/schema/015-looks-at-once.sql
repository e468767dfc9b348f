-- A proposal that still waited for its second look becomes a suspect, scored between the threshold and 1 so that a
-- reader sees it. `unjudged` lists these until the next start, which judges those whose slide still has its model.
CREATE TABLE unjudged (suspect_id INTEGER PRIMARY KEY REFERENCES suspects (id) ON DELETE CASCADE);
INSERT INTO suspects (field_id, object_key, score, x, y, width, height, stage_hint)
SELECT field_id, object_key, 1 - (1 - first_score) * (1 - json_extract(performance, '$.threshold')),
    x, y, width, height, first_stage
FROM proposals JOIN slides ON slides.id = slide_id ORDER BY proposals.id;
INSERT INTO unjudged SELECT id FROM suspects ORDER BY id DESC LIMIT (SELECT count(*) FROM proposals);
DROP TABLE proposals;

-- A slide from before models had a forecast of their losses on poor film borrows the shipped model's.
UPDATE slides SET performance = json_set(performance, '$.losses', json(shipped_losses(film)))
WHERE iif(json_valid(performance), json_extract(performance, '$.losses') IS NULL, FALSE);

-- Imported folders are a source of their own, apart from a phone without a name.
UPDATE slides SET set_up = 'folders'
WHERE set_up = 'photos ' AND examination_id IN (SELECT id FROM examinations WHERE reader = 'smearbox import');
