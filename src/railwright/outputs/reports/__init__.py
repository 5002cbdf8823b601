"""The files that people read: CSV tables, the cable schedule, the workbook and the report."""
