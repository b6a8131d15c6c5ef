import gzip
import zipfile

import polars as pl
import pytest
import xlsxwriter

from selfright.core.errors import InputError
from selfright.formats import unpacking
from selfright.formats.tables import limits, read_table

ROWS = "a,b\n" + "1,2\n" * 300


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: "1," * 10_001, "limit is 10,000"),
        (lambda: ROWS + "1" * (2**22 + 9), "line of over 4,194,304"),
        (lambda: ROWS + "1," + "x" * 32_768, "cell of over 32,767"),
        (lambda: "x" * 200_000 + "\n" + ROWS, "cell of over 32,767"),
        (lambda: ",".join(f"t{n}" for n in range(999)) + ("\n" + "1," * 999) * 3 + "\n" * 2**21, "1,073,741,824 cells"),
    ],
)
def test_text_past_a_limit_is_refused(tmp_path, content, cause):
    (tmp_path / "export").write_text(content())
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "export")


def test_a_file_too_large_is_refused_whatever_its_packing(tmp_path, monkeypatch):
    (tmp_path / "plain").write_text(ROWS)
    (tmp_path / "packed").write_bytes(gzip.compress(ROWS.encode()))
    pl.read_csv(ROWS.encode()).write_parquet(tmp_path / "parquet")
    pl.read_csv(ROWS.encode()).write_excel(tmp_path / "book.xlsx")
    for name, module, limit in [
        ("plain", limits, "MAX_BYTES"),
        ("packed", unpacking, "LARGEST_BYTES"),
        ("parquet", limits, "MAX_ROWS"),
        ("book.xlsx", limits, "MAX_WORKBOOK_BYTES"),
    ]:
        assert len(read_table(tmp_path / name)) == 300
        with monkeypatch.context() as patch, pytest.raises(InputError, match="the limit of"):
            patch.setattr(module, limit, 299)
            read_table(tmp_path / name)


def test_a_stray_cell_in_the_far_corner_is_refused_before_room_is_made_for_it(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "book")


def test_an_archive_is_no_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "export", "w") as archive:
        archive.writestr("export.csv", ROWS)
    with pytest.raises(InputError, match="unpack it"):
        read_table(tmp_path / "export")
