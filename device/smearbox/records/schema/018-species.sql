-- How much less like P. falciparum than like another species the model found a thick film's suspect, from 0 to 1.
ALTER TABLE suspects ADD COLUMN other_species REAL;
