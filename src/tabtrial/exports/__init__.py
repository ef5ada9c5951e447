"""A readable model outside Python: as SQL, and as a workbook."""
