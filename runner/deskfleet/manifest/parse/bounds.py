"""Size limits on input. They lie far above real use, and keep a wrong file from exhausting RAM."""

MIB = 1024**2

MAX_MANIFEST_BYTES = 16 * MIB
MAX_DEPTH = 50
MAX_VALUES = 1_000_000
"""In a manifest, counting what an alias stands for each time that it is used."""
MAX_ROW_FILE_BYTES = 64 * MIB
MAX_CSV_LINES = 2_000_000
"""Empty ones too. A spreadsheet may export its million empty rows."""
MAX_CSV_CELLS = 10_000_000
"""In the lines that hold anything."""
MAX_CSV_ROW = MIB
"""Characters."""
MAX_JSON_OBJECT = MIB
"""Characters of one row of a JSON file, with its lines."""
MAX_JSON_VALUES = 5_000_000
"""In a JSON file, counting an object's own fields once for each of its lines."""
MAX_LINES = 500
"""Of one task."""
MAX_TASKS = 200_000
MAX_EXPANDED_BYTES = 1024 * MIB
"""Of all tasks together, roughly, with the rows filled in."""
