"""Limits on input. They lie far above real use, and keep a wrong file from exhausting the host."""

MIB = 1024**2

MANIFEST_BYTES = 16 * MIB
DEPTH = 50
VALUES = 1_000_000
"""In a manifest, counting what an alias stands for each time that it is used."""
ROW_FILE_BYTES = 64 * MIB
WORKBOOK_BYTES = 256 * MIB
"""Of an xlsx file, unpacked."""
TASKS = 200_000
EXPANDED_BYTES = 1024 * MIB
"""Of all tasks together, roughly, with the rows filled in."""
