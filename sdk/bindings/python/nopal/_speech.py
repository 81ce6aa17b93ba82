from __future__ import annotations

import os
from ctypes import c_size_t, c_void_p
from typing import TYPE_CHECKING

from ._errors import Error, Status
from ._library import Handle, Resource, StrPath, ask
from ._schema import Caption
from ._stream import interruptibly

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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


def open_audio(runtime: Handle, audio: StrPath | ArrayLike) -> Handle:
    if isinstance(audio, str | os.PathLike):
        return interruptibly(lambda: Handle("audio_open", runtime, {"file": audio}), runtime.cancel)
    return Handle("audio_from_samples", runtime, *_c_samples(audio))


class Captioner(Resource):
    """Live captions of one source, from `Model.captioner`. It takes one call at a time."""

    def feed(self, samples: ArrayLike) -> Caption:
        """Runs the model when a step is due, so do not call it from an audio device's callback."""
        return self._ask("stream_feed", *_c_samples(samples))

    def flush(self) -> Caption:
        """Confirms all that is pending."""
        return self._ask("stream_flush")

    def _ask(self, name: str, *arguments: object) -> Caption:
        stream = self._handle
        caption: Caption = interruptibly(lambda: ask(name, stream, *arguments), stream.cancel)
        return caption
