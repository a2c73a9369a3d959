"""Reads lab formats for the native library, which calls `read_lab_file`."""

import importlib.util
import threading
from pathlib import Path

from . import _core
from ._core import InputError
from ._signals import ChannelSelector, Sweep, make_signal_recording

FORMATS = {".abf": "ABF", ".smr": "Spike2", ".rhd": "Intan", ".rhs": "Intan", ".nwb": "NWB"}
# Neither Neo nor pynwb is documented as thread-safe.
_reader_lock = threading.Lock()


def read_lab_file(path_text: str, selector: ChannelSelector) -> _core.Recording:
    # A directory's trailing slash would give its individual an empty name.
    name = path_text.rstrip("/")
    path = Path(name)
    kind = FORMATS.get(path.suffix.lower(), "Open Ephys")
    package, extra = ("pynwb", "nwb") if kind == "NWB" else ("neo", "neo")
    if not path.exists():
        raise InputError(f"{name}: there is no such file. Check the path.")
    if importlib.util.find_spec(package) is None:
        raise InputError(
            f"{name}: {kind} needs kybern's extra `{extra}`. Run `pip install {package}`."
        )
    try:
        with _reader_lock:
            if kind == "NWB":
                from ._nwb import read_nwb

                return read_nwb(name, selector)
            return make_signal_recording(name, kind, _read_sweeps(path, kind), selector)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # A corrupt file can raise any type of exception in the parsers.
        raise InputError(
            f"{name}: {package} cannot read it as {kind} ({type(error).__name__}: {error}). "
            "Check that it is complete, or export it as EDF."
        ) from error


def _read_sweeps(path: Path, kind: str) -> list[Sweep]:
    import neo.rawio

    from ._abf import read_abf
    from ._neo import list_signal_sweeps
    from ._open_ephys import read_open_ephys
    from ._spike2 import read_spike2

    if kind != "Intan":
        return {"ABF": read_abf, "Spike2": read_spike2, "Open Ephys": read_open_ephys}[kind](path)
    # Intan's digital lines are signals, so it has no events.
    reader = neo.rawio.IntanRawIO(str(path))
    reader.parse_header()
    return list_signal_sweeps(reader)
