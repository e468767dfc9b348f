"""At the microscope: its camera, its set-up and the slide under its objective."""
