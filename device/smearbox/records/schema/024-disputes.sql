-- A second opinion came after the signature and differs from it, and no reader has signed since.
ALTER TABLE examinations ADD COLUMN disputed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX disputed_examinations ON examinations (id) WHERE disputed;
