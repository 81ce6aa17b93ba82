import json
import logging
from collections.abc import Callable, Iterable
from typing import Literal, Unpack

from ._library import EventCallback, Handle, Resource, StrPath, ask, c_path, call
from ._model import Model
from ._schema import Backend, Event, FormattedTranscript, Notes, RuntimeOptions, Segment
from ._stream import interruptibly


def _log_warning(event: Event) -> None:
    if event["type"] == "warning":
        logging.getLogger("nopal").warning("%s", event["message"])


class Runtime(Resource):
    """The backends, their threads, and the store of models. Any number of threads may use it."""

    def __init__(self, *, on_event: Callable[[Event], object] = _log_warning, **options: Unpack[RuntimeOptions]):
        """`on_event` is called from any thread, and may use Nopal only to cancel and to close."""
        callback = EventCallback(lambda _, event: on_event(json.loads(event)))
        super().__init__(Handle("runtime_create", options, callback, None))

    def open(self, name: StrPath, *, context: int | None = None, draft_model: StrPath | None = None) -> Model:
        """Opens a .cact file. A GGUF file, a folder or a hub id is converted first, once, which may take minutes."""
        runtime, options = self._handle, {"context": context, "draft_model": draft_model}
        model = interruptibly(lambda: Handle("model_open", runtime, c_path(name), options), runtime.cancel)
        return Model(model, runtime)

    def backends(self) -> list[Backend]:
        backends: list[Backend] = ask("backends", self._handle, None)["backends"]
        return backends

    def format_transcript(
        self,
        segments: Iterable[Segment],
        format: Literal["txt", "srt", "vtt"],
        *,
        summary: str | None = None,
        notes: Notes | None = None,
        first_cue: int | None = None,
    ) -> FormattedTranscript:
        """To format a transcript in parts, pass each result's `next_cue` as the next `first_cue`."""
        request = {
            "segments": list(segments),
            "format": format,
            "summary": summary,
            "notes": notes,
            "first_cue": first_cue,
        }
        formatted: FormattedTranscript = ask("format_transcript", self._handle, request)
        return formatted

    def set_cloud_key(self, key: str | None) -> None:
        """The key for hand-offs, in place of the environment's."""
        call("set_cloud_key", self._handle, None if key is None else key.encode())

    def trim(self, *, drop_cache: bool = False) -> None:
        """For a memory warning: gives back what every model, session and index can, also during an answer."""
        call("runtime_trim", self._handle, {"drop_cache": drop_cache})

    def cancel(self) -> None:
        """Stops every call in progress, from any thread."""
        self._handle.cancel()
