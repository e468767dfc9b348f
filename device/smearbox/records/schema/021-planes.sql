-- Set in a field that shows the film of the slide's field before it, at another focus: its corner's place in that one.
ALTER TABLE fields ADD COLUMN plane_x_um REAL;
ALTER TABLE fields ADD COLUMN plane_y_um REAL;
