"""Language, speech and embedding models on the device. Options and results have the keys of the C API."""

from ._conversation import Conversation
from ._errors import Error, Status
from ._index import Index
from ._model import Model
from ._parts import image_part, pixels_part, recording_part
from ._runtime import Runtime
from ._schema import (
    Backend,
    Caption,
    Chunk,
    Completion,
    CompletionEvent,
    Event,
    FormattedTranscript,
    FunctionCall,
    IndexChanges,
    Message,
    Notes,
    Segment,
    TokenLogprobs,
    Transcript,
)
from ._session import Session
from ._speech import Captioner, Pcm
from ._stream import Stream
from ._tools import describe_tool

__all__ = [
    "Backend",
    "Caption",
    "Captioner",
    "Chunk",
    "Completion",
    "CompletionEvent",
    "Conversation",
    "Error",
    "Event",
    "FormattedTranscript",
    "FunctionCall",
    "Index",
    "IndexChanges",
    "Message",
    "Model",
    "Notes",
    "Pcm",
    "Runtime",
    "Segment",
    "Session",
    "Status",
    "Stream",
    "TokenLogprobs",
    "Transcript",
    "describe_tool",
    "image_part",
    "pixels_part",
    "recording_part",
]
