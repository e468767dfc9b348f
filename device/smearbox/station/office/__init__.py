"""Away from the microscope: staff, reports, quality assurance and backups."""
