"""Putting one file's frames on a screen, in a single pass or several stretches at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from mmreswvl.video.clock import Clock, Screen
from mmreswvl.video.decoding import Decoder
from mmreswvl.video.packets import Piece
from mmreswvl.video.pixels import Display
from mmreswvl.video.probe import Span, first_frame
from mmreswvl.video.reader import VideoReader, open_file
from mmreswvl.video.skipping import can_skip, needed_pieces
from mmreswvl.video.stretches import Stretch, split
from mmreswvl.video.threads import Step, Worker, cores
from mmreswvl.video.timing import TimeAxis


@dataclass(frozen=True)
class Playback:
    """An open file, and the screen on which its frames are sampled at the clock's instants."""

    reader: VideoReader
    span: Span
    clock: Clock
    screen: Screen
    _idle_decoders: deque[tuple[VideoReader, Display]] = field(default_factory=deque)

    def in_one_pass(self, pieces: Iterable[Piece], axis: TimeAxis) -> Iterator[Step]:
        return self._play(self.reader, None, Stretch(pieces, axis), self.clock, self.screen, iter)

    def in_stretches(self, pieces: Iterator[Piece], axis: TimeAxis) -> Iterator[Step]:
        """The same steps, except that damage which only a decoder finds ends with its stretch.

        Where the stretches end does not depend on the number of cores.
        """
        stretches = split(self.reader, pieces, axis, self.span)
        opening = next(stretches)
        if opening.until is None:
            stretches.close()
            return self.in_one_pass(opening.pieces, axis)
        return self._at_once(chain(iter([opening]), stretches))

    def _at_once(self, stretches: Iterable[Stretch]) -> Iterator[Step]:
        workers: deque[Worker] = deque()
        first, rest = self.screen.taken, None
        try:
            with cores.shared() as allowed_workers:
                for stretch in stretches:
                    if stretch.until is None:
                        # What is on screen at the end stays there for the caller.
                        screen = self.screen
                        screen.taken = first
                    else:
                        screen = Screen(first, self.screen.size)
                        until = self.clock.instants_before(stretch.until)
                        screen.limit = min(until, self.screen.limit)
                        if screen.limit <= first:
                            continue
                        first = screen.limit
                    work = partial(self._play_stretch, stretch, screen)
                    if stretch.reads_on:
                        rest = work  # Only this thread may read the file, since it closes it.
                        continue
                    workers.append(Worker(work))
                    while len(workers) >= allowed_workers():
                        yield from workers[0]
                        workers.popleft()
                while workers:
                    yield from workers[0]
                    workers.popleft()
            if rest:
                yield from rest(None)
        finally:
            for worker in workers:
                worker.stop()

    def _play_stretch(
        self, stretch: Stretch, screen: Screen, worker: Worker | None
    ) -> Iterator[Step]:
        try:
            reader, display = self._idle_decoders.pop()
        except IndexError:
            reader, display = self._another_decoder()
        clock = self.clock.within(screen.taken, screen.limit)
        watched = worker.until_stopped if worker else iter
        yield from self._play(reader, display, stretch, clock, screen, watched)
        if stretch.until is not None:
            yield from screen.hold(screen.limit)
        self._idle_decoders.append((reader, display))

    def _another_decoder(self) -> tuple[VideoReader, Display]:
        """A decoder that knows what only the start of the file says. It needs the file no more."""
        assert self.reader.file
        with open_file(self.reader.file) as reader:
            frame, _ = first_frame(reader)
        reader.codec.flush_buffers()
        return reader, Display(frame)

    def _play(
        self,
        reader: VideoReader,
        display: Display | None,
        stretch: Stretch,
        clock: Clock,
        screen: Screen,
        watched: Callable[[Iterable[Piece]], Iterator[Piece]],
    ) -> Iterator[Step]:
        pieces = stretch.pieces
        if skipping := can_skip(reader, self.span):
            pieces = needed_pieces(reader, pieces, stretch.axis, clock, self.span)
        frames = Decoder(reader, skipping).frames(watched(pieces))
        return screen.play(frames, clock, stretch.axis, display)
