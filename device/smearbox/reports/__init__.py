"""What leaves the box: the patient's report, the register's files, and the training export."""
