-- A confirmed parasite's own small JPEG, made when a full card gives up its field's picture.
ALTER TABLE suspects ADD COLUMN cut_out BLOB;
