"""Short ways to call the readers and to compare what they return."""

import io
import zipfile

from fewphoton.formats import read_files


def read(content, name="sample.txt", **options):
    (file,) = read_files([(name, content.encode() if isinstance(content, str) else content)], **options)
    return file


def spectra(content, name="sample.txt", **options):
    return [(each.chemical, each.x.tolist(), each.y.tolist()) for each in read(content, name, **options).spectra]


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def workbook(sheets):
    import openpyxl

    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()
