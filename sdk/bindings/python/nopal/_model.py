from __future__ import annotations

import json
from collections.abc import Iterable
from ctypes import c_float, sizeof, string_at
from typing import TYPE_CHECKING, Any, Unpack

from ._index import Index
from ._library import EmbeddingsCallback, Handle, JsonCallback, Resource, StrPath, ask
from ._schema import CaptionOptions, Segment, Transcript, TranscriptionOptions
from ._session import Session
from ._speech import Captioner, Pcm, open_audio
from ._stream import Emit, Stream, interruptibly

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


class Model(Resource):
    """One mapped file, from `Runtime.open`. Any number of threads may use it."""

    def session(self) -> Session:
        return Session(Handle("session_create", self._handle, None))

    def inspect(self) -> dict[str, Any]:
        """The file: its family, size, quality and tensors."""
        return dict(ask("inspect", self._handle, None))

    def plan(self) -> dict[str, Any]:
        """Which backend runs each layer, and why."""
        return dict(ask("plan", self._handle, None))

    def tokenize(self, text: str) -> list[int]:
        return list(ask("tokenize", self._handle, {"text": text})["ids"])

    def transcribe(self, audio: StrPath | Pcm | ArrayLike, **options: Unpack[TranscriptionOptions]) -> Transcript:
        """`audio` is a file, PCM, or mono samples at 16 kHz: floats from -1 to 1, or int16."""
        return self.segments(audio, **options).result()

    def segments(
        self, audio: StrPath | Pcm | ArrayLike, **options: Unpack[TranscriptionOptions]
    ) -> Stream[Segment, Transcript]:
        """As `transcribe`, but gives each segment as soon as it is known."""
        model, runtime = self._open_handles()
        source = open_audio(runtime, audio)

        def work(emit: Emit[Segment]) -> Transcript:
            segments: list[Segment] = []

            def take(_: object, segment: bytes) -> int:
                segments.append(json.loads(segment))
                return emit(segments[-1])

            transcript: Transcript = ask("transcribe", model, source, options, JsonCallback(take), None)
            transcript["segments"] = segments
            return transcript

        return Stream(work, source.cancel)

    def captioner(self, **options: Unpack[CaptionOptions]) -> Captioner:
        return Captioner(Handle("stream_create", self._handle, options))

    def embed(self, texts: str | Iterable[str], *, truncate: bool = False) -> NDArray[np.float32]:
        """A row for each text; or one vector, for a string. A text that is too long fails, unless `truncate`."""
        import numpy as np  # only here, because it takes longer to load than a model

        model, runtime = self._open_handles()
        batch = [texts] if isinstance(texts, str) else list(texts)
        request = {"texts": batch, "truncate": truncate}
        values = bytearray()

        def take(_: object, embeddings: int, rows: int, width: int) -> int:
            values.extend(string_at(embeddings, rows * width * sizeof(c_float)))
            return 0

        result = interruptibly(lambda: ask("embed", model, request, EmbeddingsCallback(take), None), runtime.cancel)
        vectors = np.frombuffer(values, np.float32)
        return vectors if isinstance(texts, str) else vectors.reshape(len(batch), result["width"])

    def rerank(self, query: str, texts: Iterable[str]) -> list[float]:
        """With a reranking model, how well each text answers the query, from 0 to 1."""
        model, runtime = self._open_handles()
        request = {"query": query, "texts": list(texts)}
        scores: list[float] = interruptibly(lambda: ask("rerank", model, request), runtime.cancel)["scores"]
        return scores

    def index(
        self,
        *,
        path: StrPath | None = None,
        file: StrPath | None = None,
        encoding: str | None = None,
        name: str | None = None,
    ) -> Index:
        """Give a `path` of documents to follow, a `file` to keep the index in, or both. A `name` is for `rag`."""
        model, runtime = self._open_handles()
        options = {"path": path, "file": file, "encoding": encoding, "name": name}
        return Index(Handle("index_open", model, options), runtime)
