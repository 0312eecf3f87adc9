"""The columns of a table on paper, which cannot scroll."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from math import ceil
from typing import NamedTuple

from lxml.html import HtmlElement

# Characters across the page, in a table's usual type and in its small one.
LINE, SMALL_LINE = 100, 122
PADDING, LONGEST_WORD, LONGEST_HEADING = 2, 24, 16
BOLD = 1.2  # the width of a heading's character


class Panel(NamedTuple):
    """As many of a table's columns as fit across the page."""

    rows: list[tuple[HtmlElement, ...]]
    widths: list[float]  # shares of the page
    small: bool


class Column(NamedTuple):
    cells: tuple[HtmlElement, ...]
    least: int  # the characters that it needs to break no word
    most: int  # and to wrap no cell

    @classmethod
    def of(cls, cells: tuple[HtmlElement, ...]) -> "Column":
        heading = cells[0].text_content()
        lines = [line.strip() for cell in cells[1:] for line in cell.itertext()]
        words = [_width(word) for line in lines for word in line.split(" ")]
        words += [ceil(BOLD * len(word)) for word in heading.split(" ")]
        least = min(max(words), LONGEST_WORD)
        most = max(least, min(len(heading), LONGEST_HEADING), *map(len, lines))
        return cls(cells, least + PADDING, most + PADDING)


def _width(word: str) -> int:
    return len(word) + any(letter in word for letter in "mwMW")


def table_panels(table: HtmlElement) -> Iterator[Panel]:
    """One, unless the table is too wide even for small type. Each repeats the rows' labels."""
    columns = [Column.of(cells) for cells in zip(*table.iter("tr"), strict=True)]
    labels = list(takewhile(lambda column: "text" in column.cells[0].classes, columns))
    shown = list(labels)
    for column in columns[len(labels) :]:
        if len(shown) > len(labels) and sum(c.least for c in (*shown, column)) > SMALL_LINE:
            yield _panel(shown)
            shown = list(labels)
        shown.append(column)
    yield _panel(shown)


def _panel(columns: Sequence[Column]) -> Panel:
    """Room beyond the longest words is shared out in proportion to need, as a browser does."""
    least, most = sum(c.least for c in columns), sum(c.most for c in columns)
    small = least > 0.8 * LINE and most > LINE
    spare = max(0, (SMALL_LINE if small else LINE) - least)
    met = min(1, spare / max(1, most - least))
    widths = [column.least + met * (column.most - column.least) for column in columns]
    rows = list(zip(*(column.cells for column in columns), strict=True))
    return Panel(rows, [width / sum(widths) for width in widths], small)
