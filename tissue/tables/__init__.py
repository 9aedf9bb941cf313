"""Delimited text, as people and spreadsheets save it. It is read and written here alone.

Each module builds on those before it: `lines`, `fields`, `numbers`, `labels`, `header`, and then
the two kinds of table, `matrices` and `records`. docs/files.md says what they accept.
"""

from tissue.tables.fields import Row, read_rows
from tissue.tables.lines import read_lines
from tissue.tables.matrices import read_numbers, read_table
from tissue.tables.records import read_columns, read_records
from tissue.tables.writing import as_text, write_table

__all__ = [
    "Row",
    "as_text",
    "read_columns",
    "read_lines",
    "read_numbers",
    "read_records",
    "read_rows",
    "read_table",
    "write_table",
]
