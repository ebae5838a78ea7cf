"""openpyxl as an oracle for workbooks.

write FOLDER  write the workbooks that the tests read
dump FILE     print the first sheet: each cell's type and value, then its layout
"""

import datetime as dt
import sys

import openpyxl
from openpyxl.utils.datetime import MAC_EPOCH


def write(folder):
    for name in ("1900", "1904", "iso"):
        book = openpyxl.Workbook(iso_dates=name == "iso")
        if name == "1904":
            book.epoch = MAC_EPOCH
        sheet = book.active
        sheet.append(["day", "at", "clock", "took"])
        sheet.append([dt.date(2024, 2, 29), dt.datetime(2025, 1, 2, 3, 4, 5, 678000), dt.time(23, 59, 59), dt.timedelta(hours=36.5)])
        sheet.append([dt.date(1904, 3, 1), dt.datetime(1999, 12, 31), dt.time(0, 0), dt.timedelta(minutes=1)])
        book.save(f"{folder}/{name}.xlsx")

    book = openpyxl.Workbook()
    book.active.title, book.active.sheet_state = "Lookup", "hidden"
    book.active.append(["secret"])
    sheet = book.create_sheet("Sales")
    book.active = 1
    sheet["B1"] = "Sales, first quarter"
    rows = {
        3: ["shop", "code", "zip", "amount", "open"],
        4: ['The "Corner", Ltd', "0012", 501, 0.1 + 0.2, True],
        5: [" two\nlines", "12E3", 99501, 1.1 * 3, False],
        7: ["plain", "77", 2134, 1e6, None],
        9: ["Total", None, None, 1000003.6],
    }
    for number, row in rows.items():
        for column, value in enumerate(row, 2):
            sheet.cell(number, column, value)
        sheet.cell(number, 4).number_format = "00000"
        sheet.cell(number, 5).number_format = '#,##0.00 "days";[Red]-#,##0.00'
    sheet = book.create_sheet("Broken")
    for row in (["ratio", "lookup", "pending", "id"], [1.5, "#N/A", "=1+1", "1001"], ["#DIV/0!", 2, 5, "1002"]):
        sheet.append(row)
    book.create_sheet("Empty")
    book.save(f"{folder}/report.xlsx")


def dump(path):
    sheet = openpyxl.load_workbook(path).active
    for row in sheet.iter_rows():
        print("|".join(f"{cell.data_type}:{cell.value}" for cell in row))
    print(sheet.title, sheet.freeze_panes, sheet["A1"].font.b, sheet["B2"].number_format, sheet.column_dimensions["A"].width)


if __name__ == "__main__":
    {"write": write, "dump": dump}[sys.argv[1]](sys.argv[2])
