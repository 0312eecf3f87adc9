"""Workbooks, in which an error or a formula with no value is not an empty cell."""

import io
import re
import zipfile
from pathlib import Path

import pandas as pd

from hivcohort.cohort.read.cells import UNCOMPUTED
from hivcohort.cohort.read.formats.grid import HEADER_WITHIN, Grid, Score, as_header, header_row
from hivcohort.cohort.read.parts import LARGEST_FILE
from hivcohort.errors import InputError
from hivcohort.schema import did_you_mean

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

FORMULA = rb"<c\b([^>]*)>\s*(?:<f\b[^>]*/>|<f\b[^>]*>[^<]*</f>)\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>"
ODS_ERROR = rb'office:string-value=""(?=[^>]*calcext:value-type="error")'
# In .xls, the record of a cell, or of a formula, whose value is an error other than #N/A.
XLS_ERROR = (
    rb"(?s)\x05\x02\x08\x00...\x00..[\x07\x0f\x17\x1d\x24]\x01"
    rb"|\x06\x00.....\x00..\x02.[\x07\x0f\x17\x1d\x24]...\xff\xff"
)
# In .xlsb, a record opens with its type and its size, seven bits to a byte.
XLSB_RECORD = re.compile(rb"([\x80-\xff]?[\x00-\x7f])([\x80-\xff]{0,3}[\x00-\x7f])")
XLSB_ERRORS, NOT_AVAILABLE = (b"\x03", b"\x0b"), b"\x2a"


def read_workbook(file: Path, wanted: str | None, key: str, score: Score) -> Grid:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(_with_errors_as_text(file))
    titles = book.sheet_names
    if wanted is not None:
        titles = [title for title in titles if title.strip().lower() == wanted.lower()]
        if not titles:
            hint = did_you_mean(wanted, book.sheet_names)
            raise InputError(f"`{key}.sheet`: {file.name} has no sheet '{wanted}'. {hint}")
    sheets = {title: book.get_sheet_by_name(title) for title in titles}
    found = {
        title: header_row(sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN), score)
        for title, sheet in sheets.items()
    }
    best = max(found, key=lambda title: found[title][0])
    (named, _), top = found[best]
    if named and len(rivals := [t for t in found if found[t][0][0] == named]) > 1:
        raise InputError(
            f"{file.name}: the sheets {', '.join(map(repr, rivals))} have the same columns. "
            f"Choose one with `{key}.sheet`."
        )
    rows = sheets[best].to_python(skip_empty_area=False)
    if not rows:
        raise InputError(f"{file.name} is empty.")
    body = pd.DataFrame(
        rows[top + 1 :], range(top + 2, len(rows) + 1), range(len(rows[top])), dtype=object
    )
    return Grid(as_header(rows[top]), body)


def _with_errors_as_text(file: Path) -> io.BytesIO:
    """The library would read them as empty, and an empty date of ART means never treated."""
    if not zipfile.is_zipfile(file):
        content = file.read_bytes()
        if re.search(XLS_ERROR, content):
            raise _hidden_error(file)
        return io.BytesIO(content)
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > LARGEST_FILE:
            raise InputError(f"{file.name} unpacks to over the limit of 2 GB. Save it as CSV.")
        members = {name: archive.read(name) for name in archive.namelist()}
    # A program that cannot compute may store 0, and ask Excel to compute on opening.
    zero_is_blank = b'fullCalcOnLoad="1"' in members.get("xl/workbook.xml", b"")

    def marked(cell: re.Match[bytes]) -> bytes:
        attributes, value = cell.groups()
        computed = not (zero_is_blank and value == b"0") if value else b't="str"' in attributes
        if computed:
            return cell[0]
        attributes = re.sub(rb' t="\w+"', b"", attributes)
        return b'<c%b t="str"><v>%b</v></c>' % (attributes, UNCOMPUTED.encode())

    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        while members:
            name, content = members.popitem()
            if re.fullmatch(r"xl/worksheets/[^/]*\.xml", name):
                content = content.replace(b' t="e"', b' t="str"')
                if re.search(rb"<f\b", content):
                    content = re.sub(FORMULA, marked, content)
            elif re.fullmatch(r"xl/worksheets/sheet[^/]*\.bin", name) and _holds_error(content):
                raise _hidden_error(file)
            elif name == "content.xml":
                content = re.sub(ODS_ERROR, b"", content)
            archive.writestr(name, content)
    stream.seek(0)
    return stream


def _holds_error(sheet: bytes) -> bool:
    """Of .xlsb. A cell's value follows eight bytes of column and style."""
    at = 0
    while record := XLSB_RECORD.match(sheet, at):
        if record[1] in XLSB_ERRORS and not sheet.startswith(NOT_AVAILABLE, record.end() + 8):
            return True
        at = record.end() + sum((byte & 127) << 7 * i for i, byte in enumerate(record[2]))
    return False


def _hidden_error(file: Path) -> InputError:
    return InputError(
        f"{file.name} holds an error such as #VALUE!, which in this format cannot be told from an "
        "empty cell. Save it as .xlsx."
    )
