"""How large a table may be. Each limit is far above a year of one-minute rows of a few hundred tags."""

from selfright.core.errors import InputError

MOST_BYTES = 2**33  # of a file that is not packed
MOST_WORKBOOK_BYTES = 2**30  # unpacked
MOST_WORKBOOK_CELLS = 2**25  # a sheet is held whole, at some 100 bytes a cell
MOST_ROWS = 50_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 2**30  # 8 GiB in a temporary file
MOST_LONG_CELLS = 2**27  # a long table is turned wide in memory
LONGEST_LINE = 2**22  # characters
LONGEST_CELL = 32_767  # characters, as in Excel


def require_size(source: object, rows: int, columns: int, most_cells: int = MOST_CELLS) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{source}: has {columns:,} columns, and the limit is {MOST_COLUMNS:,}; export fewer tags")
    if rows > MOST_ROWS or rows * columns > most_cells:
        limit = f"{MOST_ROWS:,} rows" if rows > MOST_ROWS else f"{most_cells:,} cells"
        raise InputError(f"{source}: has more than the limit of {limit}; export a shorter period, or fewer tags")
