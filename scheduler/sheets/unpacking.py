"""A program that turns a workbook on its standard input into JSON.

It is a process of its own because calamine lays a sheet out as a full rectangle, and aborts when
memory runs out: one stray cell can ask for gigabytes.
"""

import datetime
import io
import json
import re
import resource
import sys
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

MOST_MEMORY = 1536 * 2**20
MOST_CELLS = 20_000_000
MOST_UNPACKED = 512 * 2**20
MOST_JSON = 192 * 2**20

FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^<>]*)>\s*<f\b[^<]*(?:</f>\s*)?(?:<v>([^<]*))?')
NO_VALUE = (
    "This formula has no stored value. Open the file in a spreadsheet, recalculate it "
    "(in LibreOffice with Ctrl+Shift+F9), and save it."
)


def sheets(content: bytes, wanted: str, most_rows: int) -> dict[str, Any]:
    """The filled rows of the wanted sheet, or of all visible ones. Any other sheet has None."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive and sum(each.file_size for each in archive.infolist()) > MOST_UNPACKED:
        raise MemoryError
    book = calamine.load_workbook(io.BytesIO(content))
    found: dict[str, Any] = dict.fromkeys(book.sheet_names)
    for each in book.sheets_metadata:
        named = each.name.strip().casefold() == wanted.strip().casefold()
        chosen = named if wanted else each.visible == calamine.SheetVisibleEnum.Visible
        if chosen and each.typ == calamine.SheetTypeEnum.WorkSheet:
            rows = dict(islice(_rows(book, each.name), most_rows))
            if archive and "xl/workbook.xml" in archive.namelist():
                for line, column in _uncalculated(archive, each.name):
                    cells = rows.setdefault(line, [])
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = {"fault": NO_VALUE}
            found[each.name] = sorted(rows.items())
    return found


def _rows(book: calamine.CalamineWorkbook, name: str) -> Iterator[tuple[int, list[Any]]]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
        raise MemoryError  # calamine can hang if it runs out while it makes the lists
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and row.count("") < len(row):
                row[left] = rows[top][left]
    for line, row in enumerate(rows, 1):
        if row.count("") < len(row):
            cells = [each if type(each) is float else _cell(each) for each in row]
            while cells and cells[-1] == "":
                cells.pop()
            if cells:
                yield line, cells


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return float(value)
    if isinstance(value, calamine.CellError):
        return {"fault": f"This formula gives the error {value.value}. Correct it."}
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return {"date": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"}
    return {"date": value.isoformat()}


def _uncalculated(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[int, int]]:
    """Where a script wrote a formula but no result. Calamine would give an empty cell or 0."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    for found in FORMULA.finditer(xml) if b"<f" in xml else ():
        letters, line, attributes, value = found.groups()
        if (stale and value == b"0") or not (value or b't="str"' in attributes):
            column = sum((each - 64) * 26**power for power, each in enumerate(letters[::-1]))
            yield int(line), column - 1


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
    try:
        found = sheets(sys.stdin.buffer.read(), *json.loads(sys.argv[1]))
        answer = json.dumps(found, separators=(",", ":"))
        if len(answer) > MOST_JSON:
            raise MemoryError
    except BaseException as error:  # a panic in calamine is no Exception
        large = isinstance(error, MemoryError) or "limit exceeded" in str(error)
        answer = '"too_large"' if large else '"unreadable"'
    sys.stdout.write(answer)


if __name__ == "__main__":
    main()
