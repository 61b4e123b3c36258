"""Files on a disk or on S3, atomic writes, and tables."""
