"""The keys of requests and results. The library checks the first, and may add to the second."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, Required, TypedDict

from ._library import StrPath

Object = Mapping[str, Any]


class RuntimeOptions(TypedDict, total=False):
    config: StrPath
    threads: int
    cores: Literal["performance", "all"] | Sequence[int]
    low_power: bool
    memory_mb: float
    backend: str
    plugin_dirs: Sequence[StrPath]
    plugin_libraries: Sequence[str]
    compiled: Sequence[StrPath]
    probe: bool
    retry_plugins: bool
    trace: StrPath
    home: StrPath
    router: Object


class Backend(TypedDict):
    name: str
    path: str
    available: bool
    reason: str | None  # why it is not
    description: str | None


class Event(TypedDict, total=False):
    """A "warning" has a message, and "progress" has the other keys. Ignore other types."""

    type: Required[str]
    message: str
    stage: str
    done: float
    total: float


class FunctionCall(TypedDict, total=False):
    name: Required[str]
    arguments: Required[dict[str, Any]]
    id: str  # this and the next come only from the cloud
    extra_content: Object


class Message(TypedDict, total=False):
    role: Required[str]
    content: str | Sequence[Object] | None
    tool_calls: Sequence[Object]
    tool_call_id: str
    name: str
    reasoning_content: str


class CompletionOptions(TypedDict, total=False):
    prompt: str
    max_tokens: int
    stop: str | Sequence[str]
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    frequency_penalty: float
    presence_penalty: float
    logit_bias: Mapping[str, float] | Mapping[int, float]
    suffix: str
    truncate: bool
    stop_repetition: bool
    logprobs: int
    seed: int
    draft: bool
    schema: Object
    tools: Sequence[Object]
    tool_choice: Literal["auto", "required", "none"] | Object
    parallel_tool_calls: bool
    max_tools: int
    strict: bool
    show_schema: bool
    continue_final_message: bool
    thinking: bool
    rag: Object
    router: Object


class Chunk(TypedDict):
    source: str
    score: float
    heading: str
    content: str
    location: str
    page: int | None
    row: int | None
    seconds: int | None
    date: str | None


class QueryOptions(TypedDict, total=False):
    top: int | None
    signals: Literal["both", "vectors", "words"] | None
    sources: list[str]
    since: str
    until: str
    rerank: bool | str


class Logprob(TypedDict):
    token: str
    bytes: list[int]
    logprob: float


class TokenLogprobs(Logprob):
    top_logprobs: list[Logprob]


class Recovery(TypedDict):
    backend: str
    reason: str


class CompletionEvent(TypedDict, total=False):
    """The type is "text", "reasoning", "tool_call", "logprobs", "sources", "retraction" or "warning". Ignore others."""

    type: Required[str]
    text: str
    index: int  # this and the next three are a tool call's, whose first piece has the name and any id
    name: str
    id: str
    arguments: str
    logprobs: TokenLogprobs
    sources: list[Chunk]
    message: str


class Completion(TypedDict):
    response: str
    finish_reason: str  # "stop", "tool_calls", "length", "repetition" or "cancelled"
    function_calls: list[FunctionCall]
    reasoning: str | None
    sources: list[Chunk]
    confidence: float | None
    cloud_handoff: bool
    prefill_tokens: int
    cached_tokens: int
    decode_tokens: int
    drafted_tokens: int
    accepted_tokens: int
    forced_tokens: int
    stop_string: str | None
    dropped_messages: int
    dropped_tools: list[str]
    logprobs: NotRequired[list[TokenLogprobs]]
    seed: int | None
    confidence_calibrated: bool
    confidence_threshold: float | None
    cloud_handoff_reason: str | None
    time_to_first_token_ms: float
    total_time_ms: float
    prefill_tps: float
    decode_tps: float
    ram_usage_mb: float
    ram_private_mb: float
    backends: list[str]
    recoveries: list[Recovery]


class SpeechOptions(TypedDict, total=False):
    language: str
    translate: bool
    vocabulary: str


class TranscriptionOptions(SpeechOptions, total=False):
    beam_size: int
    word_timestamps: bool
    speakers: bool
    speaker_count: int
    speaker_model: str
    checkpoint: str
    router: Object


class CaptionOptions(SpeechOptions, total=False):
    step: float


class Word(TypedDict):
    start: float
    end: float
    text: str
    confidence: float
    speaker: NotRequired[int]


class Segment(Word):
    cloud_handoff: bool
    language: str | None
    words: NotRequired[list[Word]]


class Gap(TypedDict):
    start: float
    end: float


class Transcript(TypedDict):
    text: str
    language: str | None
    duration: float
    segments: list[Segment]
    gaps: list[Gap]
    finish_reason: str
    total_time_ms: float
    backends: list[str]


class FormattedTranscript(TypedDict):
    text: str
    next_cue: int


class Note(TypedDict):
    start: float
    end: float
    text: str
    quote: NotRequired[str]


class Notes(TypedDict):
    summary: str
    truncated: bool
    sections: list[Note]
    finish_reason: Literal["stop", "cancelled"]
    decode_tps: float
    decisions: NotRequired[list[Note]]
    action_items: NotRequired[list[Note]]


class Caption(TypedDict):
    confirmed: str
    pending: str
    words: list[Word]
    segments: list[Segment]
    gaps: list[Gap]
    audio_time: float
    language: str | None
    cpu_share: float


class IndexChanges(TypedDict):
    updated: int
    removed: int
    skipped: list[str]
    embedded_chunks: int
    total_chunks: int
