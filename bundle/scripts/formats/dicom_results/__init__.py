"""A result as DICOM objects, in memory."""
