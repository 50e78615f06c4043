"""Rows under a header whose titles a format fixes, however a spreadsheet saved them again."""

from collections.abc import Collection, Iterator

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.names import label_key
from mmreswvl.errors import InputError


def find_header(file: AnnotationFile, keys: Collection[str]) -> tuple[str, list[str]] | None:
    """Which of the file's `heads` has a row with these keys, and the keys of all that row."""
    for head, rows in file.heads.items():
        for row in rows:
            if len(row) >= len(keys) and set(keys) <= set(found := list(map(label_key, row))):
                return head, found
    return None


def rows_under(file: AnnotationFile, keys: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's number, and its cells by the keys of their titles."""
    found = find_header(file, keys)
    if found is None:
        raise InputError(f"{file.path}: lacks the columns {', '.join(keys)}")
    head, titles = found
    below_header = False
    for number, row in file.rows(head).items():
        cells = dict.fromkeys(titles, "")
        cells.update(zip(titles, (str(cell).strip() for cell in row), strict=False))
        if all(label_key(cells[key][:50]) == key for key in keys):
            below_header = True
        elif below_header and any(cells.values()):
            yield number, cells
