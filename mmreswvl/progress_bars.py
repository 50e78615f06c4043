"""Drawing on a terminal: a few lines that stay at the bottom while other output scrolls above."""

import sys
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

LABEL_WIDTH, BAR_WIDTH, FIGURES_WIDTH = 42, 18, 22


class Bars:
    """It has no thread of its own, as data loaders fork, and would inherit its locks."""

    def __init__(self, stream: TextIO) -> None:
        self._console = Console(
            file=stream, soft_wrap=True, markup=False, emoji=False, highlight=False
        )
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            redirect_stderr=sys.stderr.isatty(),
        )
        self._live.start()
        self._console.show_cursor()  # A killed run could not bring it back.

    def draw(
        self, heading: str, rows: Sequence[tuple[str, float, str]] = (), remark: str = ""
    ) -> None:
        """Each row is a label, the share that is done, and the time left."""
        spare = self._console.width - FIGURES_WIDTH - 2
        bar_width = min(BAR_WIDTH, max(spare - LABEL_WIDTH, spare // 4, 1))
        table = Table.grid(padding=(0, 1))
        table.add_column(min_width=min(LABEL_WIDTH, spare - bar_width))  # The bar stays in place.
        for label, share, time_left in rows:
            table.add_row(
                self._fitted(label, spare - bar_width),
                ProgressBar(1, share, bar_width),
                self._fitted(f"{int(100 * share):3d} %  {time_left}", FIGURES_WIDTH),
            )
        lines = [self._fitted(heading, self._console.width, "bold")] if heading else []
        if remark:
            lines.append(self._fitted(remark, self._console.width))
        self._live.update(Group(*lines, table), refresh=True)

    def close(self) -> None:
        self._live.stop()

    def _fitted(self, line: str, width: int, style: str = "") -> Text:
        encoding = self._console.encoding
        text = Text(line.encode(encoding, "replace").decode(encoding), style, no_wrap=True)
        text.truncate(max(width, 1), overflow="ellipsis" if encoding == "utf-8" else "crop")
        return text
