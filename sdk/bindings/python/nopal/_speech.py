from __future__ import annotations

import os
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ._errors import Error, Status
from ._library import Handle, Resource, StrPath, ask
from ._schema import Caption
from ._stream import interruptibly

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Pcm:
    """Whole frames of interleaved samples, as a device gives them."""

    data: bytes
    sample_rate: int = 16000
    channels: int = 1
    type: Literal["int16", "float32"] = "int16"


def _c_pcm(pcm: Pcm) -> tuple[object, ...]:
    data = bytes(pcm.data)
    return data, c_size_t(len(data)), {"type": pcm.type, "sample_rate": pcm.sample_rate, "channels": pcm.channels}


def _c_samples(samples: ArrayLike) -> tuple[c_void_p, c_size_t]:
    import numpy as np

    array = np.asarray(samples)
    if array.dtype == np.int16:
        array = array / np.float32(32768)
    if array.dtype.kind != "f" or array.ndim == 0 or array.size not in array.shape:
        found = f"{array.dtype} of shape {array.shape}"
        raise Error(Status.INVALID_ARGUMENT, f"samples must be one channel of floats or int16, not {found}")
    # The pointer keeps the array alive.
    return np.ascontiguousarray(array, np.float32).ctypes.data_as(c_void_p), c_size_t(array.size)


def open_audio(runtime: Handle, audio: StrPath | Pcm | ArrayLike) -> Handle:
    if isinstance(audio, str | os.PathLike):
        return interruptibly(lambda: Handle("audio_open", runtime, {"file": audio}), runtime.cancel)
    if isinstance(audio, Pcm):
        return Handle("audio_from_pcm", runtime, *_c_pcm(audio))
    return Handle("audio_from_samples", runtime, *_c_samples(audio))


class Captioner(Resource):
    """Live captions of one source, from `Model.captioner`. It takes one call at a time."""

    def feed(self, samples: Pcm | ArrayLike) -> Caption:
        """Runs the model when a step is due, so do not call it from an audio device's callback."""
        if isinstance(samples, Pcm):
            return self._ask("stream_feed_pcm", *_c_pcm(samples))
        return self._ask("stream_feed", *_c_samples(samples))

    def flush(self) -> Caption:
        """Confirms all that is pending."""
        return self._ask("stream_flush")

    def cancel(self) -> None:
        """Stops the call in progress, from any thread. What it has not confirmed is lost."""
        self._handle.cancel()

    def _ask(self, name: str, *arguments: object) -> Caption:
        stream = self._handle
        caption: Caption = interruptibly(lambda: ask(name, stream, *arguments), stream.cancel)
        return caption
