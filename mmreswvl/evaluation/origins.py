"""What must be said beside a score about where its predictions and labels came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mmreswvl.annotations.names import some
from mmreswvl.annotations.tracks import Track

_OFFLINE_OF_A_RUN = "predictions_offline_prior"


@dataclass(frozen=True)
class Origin:
    """The videos for which a method's answer is more than a live system could give."""

    offline: list[str]
    edited: list[str]

    def title(self, method: str) -> str:
        """The method's name as tables and pictures show it."""
        marks = {"offline, saw the future": self.offline, "edited": self.edited}
        shown = "; ".join(mark for mark, videos in marks.items() if videos)
        return f"{method} ({shown})" if shown else method

    def facts(self) -> dict[str, list[str]]:
        facts = {"offline_videos": self.offline, "edited_videos": self.edited}
        return {key: videos for key, videos in facts.items() if videos}

    def notes(self, method: str) -> list[str]:
        return _sentences(
            {
                f"{method} has seen the future, which no live system can, in": self.offline,
                f"{method} is scored with a person's corrections in": self.edited,
            }
        )


def origin_of(path: Path, tracks: Mapping[str, Track]) -> Origin:
    is_offline = _OFFLINE_OF_A_RUN in path.absolute().parts[-2:]
    offline = [video for video, track in tracks.items() if is_offline or track.saw_future]
    return Origin(offline, _edited(tracks))


def label_notes(labels: Mapping[str, Track]) -> list[str]:
    unedited = [video for video, track in labels.items() if track.is_machine_output]
    offline = [video for video in unedited if labels[video].saw_future]
    return _sentences(
        {
            "The labels began as predictions, which favours their model, in": _edited(labels),
            "The labels are unedited predictions, so the scores show only agreement, in": unedited,
            "Those predictions have seen the future in": offline,
        }
    )


def _edited(tracks: Mapping[str, Track]) -> list[str]:
    return [
        video for video, t in tracks.items() if t.began_as_prediction and not t.is_machine_output
    ]


def _sentences(videos_by_start: Mapping[str, list[str]]) -> list[str]:
    return [f"{start} {some(videos)}." for start, videos in videos_by_start.items() if videos]
