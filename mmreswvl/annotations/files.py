"""An annotation file's content as text, cells, JSON or XML, within limits."""

import csv
import io
import itertools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

import charset_normalizer
from defusedxml import DefusedXmlException, ElementTree

from mmreswvl.annotations.names import tidy, video_of_file
from mmreswvl.annotations.options import is_encoding
from mmreswvl.annotations.workbooks import Sheet, read_sheets
from mmreswvl.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".ods", ".numbers", ".xlsb")
JSON_SUFFIXES = (".json", ".boris")
XML_SUFFIXES = (".xml", ".eaf", ".anvil")
DELIMITERS = "\t;,|"

MAX_FILE_BYTES = 256 * 2**20
MAX_ROWS = 10_000_000
MAX_DOCUMENT_BYTES = 128 * 2**20
MAX_NODES = 2_000_000
HEAD_ROWS = 100
"""A header is looked for in these."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_NAMELESS = re.compile(r"labels?|annotations?|phases?|events|export|seconds", re.IGNORECASE)

Rows = Sequence[Sequence[object]]


class NotTextError(InputError):
    """The file is binary, or in an encoding that was not named."""


class AnnotationFile:
    """Each view of the content is made once, when a reader first asks for it."""

    def __init__(self, path: Path, encoding: str | None = None, names: Sequence[str] = ()) -> None:
        self.path, self.suffix, self._encoding = path, path.suffix.lower(), encoding
        self.names = tuple(names) or self._names_by_path()
        """What the video may be called, for a file that does not say."""

    def _names_by_path(self) -> tuple[str, ...]:
        stem = video_of_file(self.path.stem if self.suffix[1:].isalpha() else self.path.name)
        folder = tidy(self.path.absolute().parent.name)
        if self.path.name == "seconds.csv":
            return (folder,)
        return (stem, folder) if is_nameless(self.path) else (stem,)

    @property
    def is_workbook(self) -> bool:
        return self.suffix in WORKBOOK_SUFFIXES

    @cached_property
    def sheets(self) -> dict[str, Sheet]:
        self._refuse_more_than(MAX_FILE_BYTES)
        return read_sheets(self.path)

    @cached_property
    def text(self) -> str:
        """With plain line ends. A workbook has none."""
        if self.is_workbook:
            return ""
        is_document = self.suffix in JSON_SUFFIXES + XML_SUFFIXES
        self._refuse_more_than(MAX_DOCUMENT_BYTES if is_document else MAX_FILE_BYTES)
        text = self._decode(self.path.read_bytes())
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip(" \t\n\x1a")
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise NotTextError(
                f"{self.path}, line {line}: holds a NUL byte, so is damaged or not text"
            )
        if len(text) > MAX_ROWS and text.count("\n") > MAX_ROWS:
            raise InputError(f"{self.path}: has more than the limit of {MAX_ROWS:,} rows")
        return text

    def _decode(self, data: bytes) -> str:
        if b"\0" not in data[:100]:
            with suppress(UnicodeDecodeError):  # A guess can take short UTF-8 for another encoding.
                return data.decode("utf-8-sig")
        encoding = self._encoding or _declared_encoding(data)
        decoded = charset_normalizer.from_bytes(
            data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=1.0
        ).best()
        if decoded is None:
            raise NotTextError(
                f"{self.path}: is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; "
                "save it as UTF-8, or name its encoding with --encoding"
            )
        return str(decoded)

    @cached_property
    def first_lines(self) -> list[str]:
        """The first lines that are not blank."""
        lines = self.text[: 2**15].split("\n", HEAD_ROWS)[:HEAD_ROWS]
        return [line.strip() for line in lines if line.strip()]

    @cached_property
    def heads(self) -> dict[str, Rows]:
        """The first rows of each sheet, or of the text as each delimiter parts it."""
        if self.is_workbook:
            return {
                title: [sheet.get(number, []) for number in range(1, HEAD_ROWS + 1)]
                for title, sheet in self.sheets.items()
            }
        return {mark: head_of(self.text, mark) for mark in DELIMITERS}

    def rows(self, head: str) -> Sheet:
        """All rows that go with one of the `heads`."""
        if self.is_workbook:
            return self.sheets[head]
        rows = csv.reader(io.StringIO(self.text), delimiter=head, skipinitialspace=True)
        return {number: row for number, row in enumerate(rows, start=1) if any(row)}

    @cached_property
    def json(self) -> Any:
        """None if the file is not JSON."""
        if self.suffix not in JSON_SUFFIXES and not re.match(r'\s*(\{\s*"|\[\s*\{)', self.text):
            return None
        self._refuse_large_document(self.text.count("{") + self.text.count("["))
        try:
            return json.loads(self.text)
        except RecursionError:
            raise InputError(f"{self.path}: is nested too deeply") from None
        except ValueError as error:
            raise InputError(f"{self.path}: is not regular JSON ({error})") from error

    @cached_property
    def xml(self) -> Element | None:
        """None if the file is not XML."""
        opening = r"(?i)\s*<(\?xml|annotation|!doctype|html)"
        if self.suffix not in XML_SUFFIXES and not re.match(opening, self.text):
            return None
        self._refuse_large_document(self.text.count("<") - self.text.count("</"))
        # Only a DOCTYPE can declare entities, and the parser that refuses them is 3 times slower.
        parse = ElementTree.fromstring if "<!DOCTYPE" in self.text else fromstring
        try:
            return parse(self.text.lstrip())
        except DefusedXmlException as error:
            raise InputError(f"{self.path}: declares XML entities, which are not read") from error
        except ParseError as error:
            raise InputError(f"{self.path}: is not regular XML ({error})") from error

    def mentions(self, word: str) -> bool:
        """A quick look at the start of a text, before its rows are searched for a header."""
        return self.is_workbook or word in self.text[: 2**15].lower()

    def has_root(self, tag: str) -> bool:
        return self.xml is not None and self.xml.tag == tag

    def has_keys(self, *keys: str) -> bool:
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def _refuse_more_than(self, limit: int) -> None:
        if self.path.stat().st_size > limit:
            raise InputError(f"{self.path}: is larger than the limit of {limit >> 20} MB")

    def _refuse_large_document(self, nodes: int) -> None:
        self._refuse_more_than(MAX_DOCUMENT_BYTES)
        if not self.text:
            raise InputError(f"{self.path}: is empty")
        if nodes > MAX_NODES:
            raise InputError(
                f"{self.path}: has more than the limit of {MAX_NODES:,} elements; "
                "export each video by itself"
            )


def is_nameless(path: Path) -> bool:
    """Whether a file's name, such as labels.csv, says nothing about its video."""
    return _NAMELESS.fullmatch(path.stem) is not None


def head_of(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[: 2**15], newline="")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return list(itertools.islice(rows, HEAD_ROWS))


def _declared_encoding(data: bytes) -> str | None:
    declared = re.match(rb"""<\?xml[^>]{0,40}encoding=["'](?!(?i:utf))([\w-]+)""", data)
    return declared[1].decode() if declared and is_encoding(declared[1].decode()) else None
