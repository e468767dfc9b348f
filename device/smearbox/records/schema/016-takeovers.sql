-- The last result of the backup with which a box took the register over, and the time if its clock was trusted.
-- Both are null for the first box, and for one that was restored before they were kept.
ALTER TABLE boxes ADD COLUMN inherited_result INTEGER;
ALTER TABLE boxes ADD COLUMN taken_over_at TEXT;
