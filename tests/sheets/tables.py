import io

import pytest
import xlsxwriter

from scheduler.problems import Refused
from scheduler.sheets.reading import read_table

SCHEMAS = {
    "name": {"type": "string"},
    "r": {"type": "number"},
    "charge": {"type": "integer"},
    "tight": {"type": "boolean"},
    "wall_time": {"type": "integer"},
    "x": {},
}


def read(content, schemas=SCHEMAS, **options):
    return read_table(content.encode() if isinstance(content, str) else content, schemas, **options)


def refusal(content, schemas=SCHEMAS, **options):
    with pytest.raises(Refused) as refused:
        read(content, schemas, **options)
    return str(refused.value)


def workbook(rows=(), change=None, **others):
    """An xlsx file. `change` gets its first sheet and the book; `others` are further sheets."""
    target = io.BytesIO()
    with xlsxwriter.Workbook(target, {"in_memory": True, "default_date_format": "d mmm"}) as book:
        for name, lines in {"First": rows, **others}.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(lines):
                sheet.write_row(index, 0, row)
        if change:
            change(book.worksheets()[0], book)
    return target.getvalue()
