"""Writes minimal files in the formats of acquisition programs."""

import json
import struct

import numpy as np

BLOCK_SIZE = 512


def write_abf1(path, sweep_count, tags=(), synch_starts=(), tick_us=0.0, interval_s=0.0):
    """Two channels at 100 Hz in sweeps of 2 s. Each sample holds its sweep's index.

    `tags` holds (ticks, comment), and `synch_starts` each sweep's start in ticks.
    """
    counts = np.repeat(np.arange(sweep_count, dtype="<i2"), 400)
    header = bytearray(14 * BLOCK_SIZE)
    for offset, layout, values in [
        (0, "4sfhi", [b"ABF ", 1.83, 5, counts.size]),
        (16, "i", [sweep_count]),
        (40, "3i", [14, 12, len(tags)]),
        (92, "2i", [13, len(synch_starts)]),
        (120, "hf", [2, 5000]),
        (130, "f", [tick_us]),
        (138, "i", [400]),
        (178, "f", [interval_s]),
        (244, "ffi", [1, 1, 1]),
        (410, "16h", [0, 1, *[-1] * 14]),
        (442, "10s10s", [b"IN 0".ljust(10), b"IN 1".ljust(10)]),
        (602, "8s8s", [b"mV".ljust(8)] * 2),
        *[(offset, "16f", [1] * 16) for offset in (730, 922, 1050)],
        *[(12 * BLOCK_SIZE + 64 * i, "i56sh", [*tag, 1]) for i, tag in enumerate(tags)],
        *[(13 * BLOCK_SIZE + 8 * i, "2i", [start, 400]) for i, start in enumerate(synch_starts)],
    ]:
        struct.pack_into("<" + layout, header, offset, *values)
    path.write_bytes(header + counts.tobytes())


def write_open_ephys(directory, version, streams):
    """Each stream is 10 s of one channel at 100 Hz, whose samples count up from 0.

    `streams` maps a name to (first sample number, start on the main clock, TTL edges), and an edge
    is (sample index, signed line number).
    """
    recording = directory / "Record Node 101/experiment1/recording1"
    structure = {"GUI version": version, "continuous": [], "events": [], "spikes": []}
    is_version_0_5 = version.startswith("0.5")
    for name, (first_sample, start_s, edges) in streams.items():
        indices, states = np.array(edges, int).reshape(-1, 2).T
        signal, ttl = recording / "continuous" / name, recording / "events" / name / "TTL"
        for target, sample_indices in [(signal, np.arange(1000)), (ttl, indices)]:
            target.mkdir(parents=True)
            np.save(target / "timestamps.npy", first_sample + sample_indices)
            if not is_version_0_5:
                (target / "timestamps.npy").rename(target / "sample_numbers.npy")
                np.save(target / "timestamps.npy", start_s + sample_indices / 100)
        np.arange(1000, dtype="<i2").tofile(signal / "continuous.dat")
        np.save(ttl / ("channel_states.npy" if is_version_0_5 else "states.npy"), states)
        if is_version_0_5:
            np.save(ttl / "channels.npy", np.abs(states))
        channels = [{"channel_name": name, "bit_volts": 1, "units": "uV"}]
        entry = {"sample_rate": 100, "num_channels": 1}
        structure["continuous"].append(entry | {"folder_name": f"{name}/", "channels": channels})
        structure["events"].append(entry | {"folder_name": f"{name}/TTL/", "channel_name": "TTL"})
    (recording / "structure.oebin").write_text(json.dumps(structure))


def write_legacy_open_ephys(directory, edges):
    """1,024 samples at 100 Hz from sample number 500. An edge is (sample index, is_rising)."""
    fields = {"version": 0.4, "date_created": "'1'", "sampleRate": 100, "bitVolts": 1}
    text = "".join(f"header.{key} = {value};\n" for key, value in fields.items())
    header = (text + "header.channel = 'CH1';\n").encode().ljust(1024)
    record = struct.pack("<qHH", 500, 1024, 0) + bytes(2048) + bytes([*range(9), 255])
    (directory / "100_CH1.continuous").write_bytes(header + record)
    events = [struct.pack("<qh4BH", 500 + i, 0, 3, 100, rising, 0, 0) for i, rising in edges]
    (directory / "all_channels.events").write_bytes(header + b"".join(events))


def write_spike2(path, edge_ticks, starts_low):
    """10 s of the waveform `v` at 100 Hz, and the level channel `stim`. A tick is 1 ms."""
    content = bytearray(8 * BLOCK_SIZE)
    struct.pack_into("<h18x2h6xh12xd", content, 0, 6, 1000, 1, 2, 1e-6)
    channels = [
        (b"v", 1, np.arange(1000, dtype="<i2"), (0, 9990), struct.pack("<2f", 1, 0)),
        (b"stim", 4, np.array(edge_ticks, "<i4"), edge_ticks, bytes([starts_low])),
    ]
    for index, (title, kind, values, ticks, extra) in enumerate(channels):
        offset, block = BLOCK_SIZE + 140 * index, len(content)
        struct.pack_into("<6x2ih", content, offset, block, block, 1)
        struct.pack_into("<i2x10p4xBx8s", content, offset + 102, 10, title, kind, extra)
        content += struct.pack("<4i2h", -1, -1, ticks[0], ticks[-1], index + 1, len(values))
        content += values.tobytes()
    path.write_bytes(content)
