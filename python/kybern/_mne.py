"""Reads an MNE `Raw`, in its SI units."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._events import Event
from ._signals import Signal, Sweep, assign_events, make_signal_recording

# Given a recording without values, returns the indices of the channels that are named as
# observations, and of those that have any other role.
RoleFinder: TypeAlias = Callable[[_core.Recording], tuple[list[int], list[int]]]

# The annotations of MNE and EEGLAB at the joins of concatenated recordings.
BOUNDARY_TEXTS = ("bad boundary", "edge boundary", "boundary")


def read_raw(name: str, raw: Any, find_roles: RoleFinder) -> _core.Recording:  # noqa: ANN401
    """Masks observations annotated as bad. Actions and inputs were applied regardless."""
    from mne.io.constants import FIFF

    units = {FIFF.FIFF_UNIT_V: "V", FIFF.FIFF_UNIT_T: "T", FIFF.FIFF_UNIT_T_M: "T/m"}
    rate_hz = raw.info["sfreq"]
    header = _core.Recording(name, "MNE")
    for channel_name in raw.ch_names:
        header.add_signal(channel_name, "", rate_hz, np.empty(0, np.float32))
    observed, other_roles = find_roles(header)

    def get_sample_index(time_s: float) -> int:
        return int(np.clip(round((time_s - raw.first_time) * rate_hz), 0, raw.n_times))

    annotations = list(raw.annotations)
    bad_spans = [
        (get_sample_index(a["onset"]), get_sample_index(a["onset"] + a["duration"]), names)
        for a, names in zip(annotations, raw.annotations.ch_names, strict=True)
        if a["description"].lower().startswith("bad")
    ]
    boundaries = {
        get_sample_index(a["onset"])
        for a in annotations
        if a["description"].lower() in BOUNDARY_TEXTS
    }

    def read_channel(index: int, first: int, end: int) -> ArrayLike:
        values = np.array(raw.get_data([index], first, end, verbose="error")[0], np.float64)
        for bad_first, bad_end, names in [] if index in other_roles else bad_spans:
            if not names or raw.ch_names[index] in names:
                values[max(bad_first - first, 0) : max(bad_end - first, 0)] = np.nan
        return values

    sweeps = [
        Sweep(
            [
                Signal(
                    channel["ch_name"],
                    units.get(channel["unit"], ""),
                    rate_hz,
                    raw.first_time + first / rate_hz,
                    end - first,
                    partial(read_channel, index, first, end),
                )
                for index, channel in enumerate(raw.info["chs"])
            ]
        )
        for first, end in pairwise(sorted({0, int(raw.n_times), *boundaries}))
    ]
    assign_events(
        sweeps, [Event(a["onset"], a["duration"], str(a["description"])) for a in annotations]
    )
    recording = make_signal_recording(name, "MNE", sweeps)
    for index, channel_name in enumerate(raw.ch_names):
        # If no observation is named, it is the one channel that has no other role.
        is_used = not observed or index in observed or index in other_roles
        if is_used and channel_name in raw.info["bads"]:
            recording.add_warning(
                f"{name}: channel '{channel_name}' is in info['bads'], but is used. "
                "Choose another channel, or repair it and remove it from that list."
            )
    return recording
