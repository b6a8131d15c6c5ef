"""How large a table may be. Each limit is far above a year of one-minute rows of a few hundred tags."""

from selfright.core.errors import InputError

MAX_BYTES = 2**33  # of a file that is not packed
MAX_WORKBOOK_BYTES = 2**30  # unpacked
MAX_WORKBOOK_CELLS = 2**25  # a sheet is held whole, at some 100 bytes a cell
MAX_ROWS = 50_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 2**30  # 8 GiB in a temporary file
MAX_LONG_CELLS = 2**27  # a long table is turned wide in memory
LONGEST_LINE = 2**22  # characters
LONGEST_CELL = 32_767  # characters, as in Excel


def require_size(source: object, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source}: has {columns:,} columns, and the limit is {MAX_COLUMNS:,}; export fewer tags")
    if rows > MAX_ROWS or rows * columns > max_cells:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{max_cells:,} cells"
        raise InputError(f"{source}: has more than the limit of {limit}; export a shorter period, or fewer tags")
