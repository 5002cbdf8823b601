"""The files that people read: tables, the cable schedule, the workbook and the report."""
