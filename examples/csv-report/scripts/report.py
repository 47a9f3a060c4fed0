#!/usr/bin/env python3
"""Writes a Markdown report on a CSV file."""

from __future__ import annotations

import argparse
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from string import Template

from table import Column, TableError, read_columns

TEMPLATE = Path(__file__).parent.parent / "assets" / "template.md"
MEASURE_NAMES = re.compile(r"revenue|amount|total|sales|cost|value", re.IGNORECASE)
LABEL_NAMES = re.compile(r"(^|[ _])(id|no|number|code|year|zip)$", re.IGNORECASE)
MAX_GROUPS = 12
BAR_WIDTH = 20


def escape(text: str) -> str:
    """The customer's text must stay text in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|&#~])", r"\\\1", " ".join(text.split()))


def figure(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def markdown_table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def choose(columns: list[Column], wanted: str | None, candidates: list[Column]) -> Column | None:
    if wanted is None:
        return next(iter(candidates), None)
    for column in columns:
        if column.name.casefold() == wanted.strip().casefold():
            return column
    raise TableError(f"No column is named {wanted!r}.")


def totals(labels: dict[int, str], amounts: dict[int, float]) -> dict[str, float]:
    """Labels that differ only in letter case are one group, under its first spelling."""
    spellings: dict[str, str] = {}
    sums: dict[str, float] = defaultdict(float)
    for row, label in labels.items():
        sums[spellings.setdefault(label.casefold(), label)] += amounts.get(row, 0)
    return sums


def chart(heading: str, measure: str, sums: list[tuple[str, float]]) -> str:
    peak = max((abs(value) for _, value in sums), default=0) or 1
    rows = ([escape(label), figure(value), "█" * round(BAR_WIDTH * abs(value) / peak)] for label, value in sums)
    return markdown_table([heading, measure, ""], rows) if sums else "No suitable column."


def describe(column: Column) -> list[str]:
    if numbers := list(column.numbers.values()):
        spread = f"{figure(min(numbers))} to {figure(max(numbers))}, median {figure(statistics.median(numbers))}"
        return [escape(column.name), "number", spread]
    if dates := column.dates.values():
        return [escape(column.name), "date", f"{min(dates)} to {max(dates)}"]
    return [escape(column.name), "text", f"{len({cell.casefold() for cell in column.cells if cell})} distinct"]


def checks(columns: list[Column]) -> Iterable[str]:
    rows = list(zip(*(column.cells for column in columns)))
    if repeats := len(rows) - len(set(rows)):
        yield f"Repeated rows: {repeats}."
    for column in columns:
        if blanks := column.cells.count(""):
            yield f"Blank cells in {escape(column.name)}: {blanks}."
        if len(column.numbers) >= 8:
            low, _, high = statistics.quantiles(column.numbers.values())
            reach = 3 * (high - low)
            unusual = sorted(value for value in column.numbers.values() if not low - reach <= value <= high + reach)
            if reach and unusual:
                yield f"Unusual values in {escape(column.name)}: {'; '.join(map(figure, unusual[-5:]))}."


def build_report(path: str, measure_name: str | None, group_name: str | None) -> str:
    columns = read_columns(path)
    count = max((len(column.cells) for column in columns), default=0)
    numeric = [column for column in columns if column.numbers and not LABEL_NAMES.search(column.name)]
    measure = choose(columns, measure_name, sorted(numeric, key=lambda column: not MEASURE_NAMES.search(column.name)))
    if measure and not measure.numbers:
        raise TableError(f"{measure.name!r} is not all numbers.")
    texts = [column for column in columns if not column.numbers and not column.dates]
    group = choose(columns, group_name, [column for column in texts if 1 < len(set(column.cells)) <= count / 2])
    name, amounts = (escape(measure.name), measure.numbers) if measure else ("rows", dict.fromkeys(range(count), 1.0))
    total = sum(amounts.values())

    labels = {row: cell or "(blank)" for row, cell in enumerate(group.cells)} if group else {}
    groups = sorted(totals(labels, amounts).items(), key=lambda item: -item[1])
    if len(groups) > MAX_GROUPS:
        groups[MAX_GROUPS:] = [("(all others)", sum(value for _, value in groups[MAX_GROUPS:]))]
    dates = next((column.dates for column in columns if column.dates), {})
    months = sorted(totals({row: f"{day:%Y-%m}" for row, day in dates.items()}, amounts).items())

    highlights = [f"Rows: {count}. Total {name}: {figure(total)}."]
    if groups and total > 0:
        highlights.append(f"{escape(groups[0][0])} leads, with {groups[0][1] / total:.0%}.")
    if len(months) > 1 and months[-2][1] > 0:
        highlights.append(f"{months[-1][0]} against {months[-2][0]}: {months[-1][1] / months[-2][1] - 1:+.0%}.")
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        highlights="\n".join(f"- {line}" for line in highlights),
        columns=markdown_table(["Column", "Kind", "Values"], map(describe, columns)),
        breakdown=chart(escape(group.name) if group else "", name, groups),
        months=chart("Month", name, months),
        checks="\n".join(f"- {line}" for line in checks(columns)) or "Nothing stands out.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("report", type=Path)
    parser.add_argument("--measure")
    parser.add_argument("--by")
    arguments = parser.parse_args()
    try:
        report = build_report(arguments.table, arguments.measure, arguments.by)
    except TableError as problem:
        sys.exit(str(problem))
    arguments.report.write_text(report, encoding="utf-8")
    print(report)


if __name__ == "__main__":
    main()
