"""Binary workbooks, which no library writes."""

import struct
import zipfile

import pytest

from hivcohort.cohort.read.formats.workbooks import read_workbook
from hivcohort.errors import InputError

RELATIONS = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
    '<Relationship Id="rId1" Target="{}" Type="http://schemas.openxmlformats.org/officeDocument/'
    '2006/relationships/{}"/></Relationships>'
)
DIV_0, VALUE, NOT_AVAILABLE, SPILL = 0x07, 0x0F, 0x2A, 0x2C


def record(kind, body=b""):
    def short(number):
        return bytes([number] if number < 128 else [number % 128 + 128, number // 128])

    return short(kind) + short(len(body)) + body


def text(words):
    return struct.pack("<I", len(words)) + words.encode("utf-16-le")


def cell(kind, column, value):
    return record(kind, struct.pack("<II", column, 0) + value)


def error(code):
    return cell(3, 1, bytes([code]))


def formula(code):
    return cell(11, 1, struct.pack("<BHIBBI", code, 0, 2, 0x1C, code, 0))


def write(file, last):
    # The long text needs two bytes for its size, and holds those that open an error's record.
    rows = [
        cell(6, 0, text("id")) + cell(6, 1, text("art")),
        cell(6, 0, text("\u0903" * 99)) + last,
    ]
    data = b"".join(record(0, struct.pack("<I13x", i)) + row for i, row in enumerate(rows))
    size, name = record(148, struct.pack("<4I", 0, 1, 0, 1)), text("rId1") + text("Data")
    sheets = record(143) + record(156, struct.pack("<II", 0, 1) + name) + record(144)
    with zipfile.ZipFile(file, "w") as book:
        book.writestr("_rels/.rels", RELATIONS.format("xl/workbook.bin", "officeDocument"))
        book.writestr("xl/workbook.bin", record(131) + sheets + record(132))
        path = "worksheets/sheet1.bin"
        book.writestr("xl/_rels/workbook.bin.rels", RELATIONS.format(path, "worksheet"))
        book.writestr(
            f"xl/{path}", record(129) + size + record(145) + data + record(146) + record(130)
        )
    return file


def read(file):
    return read_workbook(file, None, "data", lambda names: names.count("id"))


@pytest.mark.parametrize("kind", [error, formula])
@pytest.mark.parametrize("code", [DIV_0, VALUE, SPILL])
def test_an_error_is_refused_and_not_read_as_empty(tmp_path, kind, code):
    with pytest.raises(InputError, match=r"Save it as \.xlsx"):
        read(write(tmp_path / "a.xlsb", kind(code)))


@pytest.mark.parametrize(
    ("last", "value"), [(error(NOT_AVAILABLE), ""), (cell(5, 1, struct.pack("<d", 3.5)), 3.5)]
)
def test_a_number_or_a_failed_look_up_is_read(tmp_path, last, value):
    assert read(write(tmp_path / "a.xlsb", last)).body.iloc[0, 1] == value
