"""Readers of annotation tools' files and of public datasets' labels.

Each module has `TITLE`, `recognises(file, options)` and `read(file, options)`, which yields a
`Labelling` for each video and rater. `choice` then turns those into tracks.
"""

from mmreswvl.annotations.files import AnnotationFile
from mmreswvl.annotations.formats import (
    anvil,
    boris_export,
    boris_project,
    cataract101,
    cholect50,
    cvat,
    elan,
    elan_export,
    jigsaws,
    label_studio,
    mstcn,
    multibypass,
    via,
)
from mmreswvl.annotations.formats.marks import Labelling
from mmreswvl.annotations.options import TableOptions
from mmreswvl.errors import InputError

_DOCUMENT_READERS = [
    ("anvil", anvil),
    ("boris", boris_project),
    ("elan", elan),
    ("label-studio", label_studio),
    ("cvat", cvat),
    ("via", via),
    ("cholect50", cholect50),
    ("multibypass", multibypass),
]
_TEXT_READERS = [
    ("boris", boris_export),
    ("cataract101", cataract101),
    ("jigsaws", jigsaws),
    ("elan", elan_export),
    ("mstcn", mstcn),
]


def read_format(file: AnnotationFile, options: TableOptions, mixed: bool) -> list[Labelling] | None:
    """What a file holds, or None if it is in none of the formats.

    If `mixed`, the format that the options name may be meant for other files.
    """
    is_document = file.json is not None or file.xml is not None
    for name, reader in _DOCUMENT_READERS if is_document else _DOCUMENT_READERS + _TEXT_READERS:
        if not reader.recognises(file, options):
            continue
        if options.format not in (None, name) and not mixed:
            raise InputError(f"{file.path}: is in the format {name}, not {options.format}")
        try:
            return list(reader.read(file, options))
        except InputError:
            raise
        # Any part of a document may be missing or of another type; the readers do not check each.
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise InputError(
                f"{file.path}: is not laid out as {reader.TITLE} should be ({cause[:200]})"
            ) from error
    return None
