"""One small shop's sales, in each layout and in each format."""

import csv
import gzip
import io
import json

import pyarrow as pa
import xlsxwriter
from pyarrow import parquet

CLEAN = [("Bread", "Café €2"), ("Bread", "Jam", "Whole milk"), ("Jam",), ("Bread", "Jam")]
LINES = "Order,Item\n1,Bread\n1,Café €2\n2,Bread\n2,Jam\n2,Whole milk\n3,Jam\n4,Bread\n4,Jam\n"
BASKETS = "Bread,Café €2\nBread,Jam,Whole milk\nJam\nBread,Jam\n"
ONE_HOT = "Bread,Café €2,Jam,Whole milk\n1,1,0,0\n1,0,1,1\n0,0,1,0\n1,0,1,0\n"
LISTS = 'Order,Items\nT1,"Bread, Café €2"\nT2,"Bread, Jam, Whole milk"\nT3,Jam\nT4,"Bread, Jam"\n'


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def as_parquet(columns):
    content = io.BytesIO()
    parquet.write_table(pa.table(columns), content)
    return content.getvalue()


def as_arff(rows):
    def quoted(cell):
        return "'" + cell.replace("'", r"\'") + "'" if cell else "?"

    def kind(cells):
        return "{0,1}" if set(cells) <= {"0", "1"} else "string"

    lines = ["% Sales", "@relation sales"]
    lines += [
        f"@attribute {quoted(title)} {kind(cells)}" for title, *cells in zip(*rows, strict=True)
    ]
    return "\n".join([*lines, "@data", *(",".join(map(quoted, row)) for row in rows[1:])])


# From rows of one width, of which the first is the header.
FORMATS = {
    "csv": as_csv,
    "tsv": lambda rows: as_csv(rows, "\t"),
    "csv.gz": lambda rows: gzip.compress(as_csv(rows).encode()),
    "xlsx": lambda rows: workbook(Sales=rows),
    "parquet": lambda rows: as_parquet({title: cells for title, *cells in zip(*rows, strict=True)}),
    "arff": as_arff,
    "jsonl": lambda rows: "\n".join(
        json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]
    ),
}


def as_lines(baskets):
    return [["Order", "Item"], *([str(n), item] for n, each in enumerate(baskets) for item in each)]


def as_item_columns(baskets):
    width = max(2, *map(len, baskets))
    padded = ([*each, *[""] * (width - len(each))] for each in baskets)
    return [[f"Item {n + 1}" for n in range(width)], *padded]


def as_one_hot(baskets):
    items = sorted({item for each in baskets for item in each})
    return [items, *([str(int(item in each)) for item in items] for each in baskets)]


LAYOUTS = {"lines": as_lines, "columns": as_item_columns, "onehot": as_one_hot}
