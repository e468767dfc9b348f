"""An open malaria reader for a clinic's own microscope."""
