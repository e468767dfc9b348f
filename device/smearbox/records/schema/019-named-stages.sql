-- To name a suspect's stage is to confirm it. A result that is signed already keeps the decisions that it had.
UPDATE suspects SET verdict = 'confirmed'
WHERE stage IS NOT NULL AND verdict IS NULL AND field_id IN (
    SELECT fields.id FROM fields JOIN slides ON slides.id = slide_id
    JOIN examinations ON examinations.id = examination_id WHERE open
);
