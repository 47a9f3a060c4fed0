"""Reads a CSV file as spreadsheets and people save it. Messages stay short, or the output filter would redact them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TypeVar

T = TypeVar("T")
SEPARATORS = ",;\t|"
BLANKS = {"", "-", "n/a", "null"}
DATE_FORMATS = ["%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d-%b-%y"]


class TableError(Exception):
    """What the customer must mend."""


@dataclass
class Column:
    name: str
    cells: list[str]
    # By row, for a column whose every filled cell is a number, or a date.
    numbers: dict[int, float] = field(default_factory=dict)
    dates: dict[int, date] = field(default_factory=dict)


def read_columns(path: str) -> list[Column]:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            text = file.read()
        rows = max((split(text, separator) for separator in SEPARATORS), key=regularity)
    except (UnicodeDecodeError, csv.Error):
        raise TableError("Save the file as CSV UTF-8.") from None
    width = usual_width(rows)
    # A title fills fewer cells than a header does.
    start = next((index for index, (_, row) in enumerate(rows) if sum(map(bool, row)) > width / 2), len(rows))
    if len(rows) < start + 2:
        raise TableError("The file has no data rows.")
    header = rows[start][1]
    columns = [Column(name or f"column {index + 1}", []) for index, name in enumerate(header)]
    for line, row in rows[start + 1 :]:
        if any(row[len(header) :]):
            raise TableError(f"Line {line} has too many cells.")
        for column, cell in zip(columns, row + [""] * len(header)):
            column.cells.append("" if cell.lower() in BLANKS else cell)
    columns = [column for column in columns if any(column.cells)]
    read_types(columns)
    return columns


def split(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(line, row) for line, row in rows if any(row)]


def usual_width(rows: list[tuple[int, list[str]]]) -> int:
    widths = Counter(len(row) for _, row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def regularity(rows: list[tuple[int, list[str]]]) -> tuple[int, int]:
    width = usual_width(rows)
    return sum(len(row) == width > 1 for _, row in rows), width


def read_types(columns: list[Column]) -> None:
    numbers = [
        (read_all(column, parse_number, ".", ","), read_all(column, parse_number, ",", ".")) for column in columns
    ]
    # One column that reads only one way settles the decimal mark for the others.
    marks = {bool(point) for point, comma in numbers if bool(point) != bool(comma)}
    for column, (point, comma) in zip(columns, numbers):
        if point and comma and point != comma and len(marks) != 1:
            raise TableError(f"Ambiguous decimal mark in {column.name!r}.")
        column.numbers = (comma or point) if marks == {False} else (point or comma)
        if not column.numbers:
            day_first, month_first = read_all(column, parse_date, "%d-%m"), read_all(column, parse_date, "%m-%d")
            if day_first and month_first and day_first != month_first:
                raise TableError(f"Day and month are ambiguous: {column.name!r}.")
            column.dates = day_first or month_first


def read_all(column: Column, parse: Callable[..., T], *style: str) -> dict[int, T]:
    try:
        return {row: parse(cell, *style) for row, cell in enumerate(column.cells) if cell}
    except ValueError:
        return {}


def parse_number(cell: str, decimal: str, thousands: str) -> float:
    text = re.sub(r"[\s$€£¥%']", "", cell).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"^\((.*)\)$", r"-\1", text)
    if not re.fullmatch(rf"[+-]?(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)([{decimal}]\d+)?", text):
        raise ValueError(cell)
    return float(text.replace(thousands, "").replace(decimal, "."))


def parse_date(cell: str, order: str) -> date:
    text = re.sub(r"[./, ]+", "-", re.sub(r"[T ]\d+:\d\d.*", "", cell))
    for pattern in [*DATE_FORMATS, f"{order}-%Y", f"{order}-%y"]:
        try:
            return datetime.strptime(text, pattern).date()
        except ValueError:
            continue
    raise ValueError(cell)
