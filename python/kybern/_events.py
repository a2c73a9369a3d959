"""Events on a recording's clock, and their construction from edges and from several channels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Event(NamedTuple):
    onset_s: float
    duration_s: float | None
    text: str


def pair_edges(
    edges: Iterable[tuple[float, bool]], text: str, start_s: float, end_s: float
) -> list[Event]:
    """Returns an event for each span in which a digital line is high.

    `edges` holds (time_s, is_rising) in order of time. The line is high from `start_s` if the first
    edge falls, and until `end_s` if the last one rises.
    """
    events = []
    onset_s = None
    for index, (time_s, is_rising) in enumerate(edges):
        if is_rising:
            if onset_s is not None:
                # The falling edge was not recorded.
                events.append(Event(onset_s, None, text))
            onset_s = time_s
        elif onset_s is not None:
            events.append(Event(onset_s, time_s - onset_s, text))
            onset_s = None
        elif index == 0 and time_s > start_s:
            events.append(Event(start_s, time_s - start_s, text))
    if onset_s is not None:
        events.append(Event(onset_s, max(end_s - onset_s, 0), text))
    return events


def merge_event_channels(
    channels_by_sweep: Sequence[Mapping[str, list[Event]]], code_channels: Iterable[str] = ()
) -> list[list[Event]]:
    """Returns each sweep's events, with the channel's name before every ambiguous text.

    A text is ambiguous if two channels have it. A numeric code is also ambiguous if two channels
    carry codes, so that its text does not depend on which lines fired. `code_channels` names those
    known to carry codes even if they are empty. An empty text becomes the channel's name.
    """
    pairs = {
        (name, event.text)
        for channels in channels_by_sweep
        for name, events in channels.items()
        for event in events
    }
    channel_counts = Counter(text for _, text in pairs)
    code_channel_count = len({name for name, text in pairs if text.isdigit()}.union(code_channels))

    def qualify_text(name: str, text: str) -> str:
        if channel_counts[text] > 1 or (text.isdigit() and code_channel_count > 1):
            return f"{name} {text}".strip()
        return text or name

    return [
        [
            event._replace(text=qualify_text(name, event.text))
            for name, events in channels.items()
            for event in events
        ]
        for channels in channels_by_sweep
    ]
