"""Three motors on a microscope, behind one small interface."""
