// The keys of the C API. The library checks those that go in, and may add to those that come out.

type Json = Record<string, unknown>;

/** Ignore other types. */
export type Event =
  | { type: "warning"; message: string }
  | { type: "progress"; stage: string; done: number; total: number };

/** On Android, give a `home`, and name the `plugin_libraries` in the app's package. */
export interface RuntimeOptions {
  threads?: number;
  cores?: "performance" | "all" | number[];
  low_power?: boolean;
  memory_mb?: number;
  backend?: string;
  config?: string;
  home?: string;
  plugin_dirs?: string[];
  compiled?: string[];
  plugin_libraries?: string[];
  router?: Json;
}

export interface Message {
  role: string;
  content?: string | Json[] | null;
  tool_calls?: (FunctionCall | Json)[];
  tool_call_id?: string;
}

export type Request = ({ messages: Message[] } | { prompt: string }) & {
  max_tokens?: number;
  stop?: string | string[];
  temperature?: number;
  top_k?: number;
  top_p?: number;
  min_p?: number;
  repetition_penalty?: number;
  frequency_penalty?: number;
  presence_penalty?: number;
  logit_bias?: Record<string, number>;
  suffix?: string;
  truncate?: boolean;
  stop_repetition?: boolean;
  logprobs?: number;
  seed?: number;
  draft?: boolean;
  schema?: Json;
  tools?: Json[];
  tool_choice?: "auto" | "required" | "none" | Json;
  parallel_tool_calls?: boolean;
  max_tools?: number;
  strict?: boolean;
  show_schema?: boolean;
  continue_final_message?: boolean;
  thinking?: boolean;
  rag?: ({ path: string; model?: string; encoding?: string } | { index: string }) & QueryOptions & { always?: boolean };
  router?: Json;
};

export interface FunctionCall {
  /** Only the cloud's calls have one. */
  id?: string;
  extra_content?: Json;
  name: string;
  arguments: Json;
}

export interface Completion {
  response: string;
  /** "stop", "tool_calls", "length", "repetition" or "cancelled". */
  finish_reason: string;
  function_calls: FunctionCall[];
  reasoning: string | null;
  sources: Chunk[];
  confidence: number | null;
  cloud_handoff: boolean;
  prefill_tokens: number;
  cached_tokens: number;
  decode_tokens: number;
  drafted_tokens: number;
  accepted_tokens: number;
  forced_tokens: number;
  stop_string: string | null;
  dropped_messages: number;
  dropped_tools: string[];
  logprobs?: TokenLogprobs[];
  seed: number | null;
  confidence_calibrated: boolean;
  confidence_threshold: number | null;
  cloud_handoff_reason: string | null;
  time_to_first_token_ms: number;
  total_time_ms: number;
  prefill_tps: number;
  decode_tps: number;
  ram_usage_mb: number;
  ram_private_mb: number;
  backends: string[];
  recoveries: Recovery[];
}

/** A piece of an answer in progress. Ignore other types. A call's first piece has its name. */
export type CompletionEvent =
  | { type: "text" | "reasoning"; text: string }
  | { type: "tool_call"; index: number; name?: string; id?: string; arguments: string }
  | { type: "logprobs"; logprobs: TokenLogprobs }
  | { type: "sources"; sources: Chunk[] }
  | { type: "retraction" }
  | { type: "warning"; message: string };

export interface Logprob {
  token: string;
  bytes: number[];
  logprob: number;
}

export interface TokenLogprobs extends Logprob {
  top_logprobs: Logprob[];
}

export interface Recovery {
  backend: string;
  reason: string;
}

export interface Backend {
  name: string;
  available: boolean;
  /** Why it is not. */
  reason: string | null;
  description: string | null;
}

/** Whole frames of interleaved samples, as a device gives them. By default, mono int16 at 16 kHz. */
export interface Pcm {
  data: ArrayBufferView;
  type?: "int16" | "float32";
  sample_rate?: number;
  channels?: number;
}

export interface PixelLayout {
  format: "rgb" | "rgba" | "bgra" | "nv21" | "nv12";
  width: number;
  height: number;
  /** The bytes from one row to the next. */
  stride?: number;
  /** The degrees clockwise that turn it upright. */
  rotation?: 0 | 90 | 180 | 270;
}

/** A file's path; PCM; or mono samples, from -1 to 1, at 16 kHz. */
export type Audio = string | Pcm | Float32Array;

export interface SpeechOptions {
  language?: string;
  translate?: boolean;
  vocabulary?: string;
}

export interface TranscriptionOptions extends SpeechOptions {
  beam_size?: number;
  word_timestamps?: boolean;
  speakers?: boolean;
  speaker_count?: number;
  speaker_model?: string;
  checkpoint?: string;
  router?: Json;
}

export interface Word {
  start: number;
  end: number;
  text: string;
  confidence: number;
}

export interface Segment extends Word {
  cloud_handoff: boolean;
  language: string | null;
  speaker?: number;
  words?: Word[];
}

/** A stretch that may be speech, and has no text. */
export interface Gap {
  start: number;
  end: number;
}

export interface Transcript {
  text: string;
  language: string | null;
  duration: number;
  segments: Segment[];
  gaps: Gap[];
  finish_reason: string;
}

/** To format a transcript in parts, pass each result's `next_cue` as the next `first_cue`. */
export interface FormatOptions {
  format: "txt" | "srt" | "vtt";
  summary?: string;
  first_cue?: number;
}

export interface FormattedTranscript {
  text: string;
  next_cue: number;
}

export interface Caption {
  /** New text, which will not change. */
  confirmed: string;
  /** All that may still change. */
  pending: string;
  words: Word[];
  segments: Segment[];
  gaps: Gap[];
  audio_time: number;
  language: string | null;
}

export interface Chunk {
  source: string;
  score: number;
  heading: string;
  content: string;
  location: string;
  page: number | null;
  row: number | null;
  seconds: number | null;
  date: string | null;
}

/** Dates are such as "2027-01-31". `rerank` is true, or a model's name. */
export interface QueryOptions {
  top?: number;
  sources?: string[];
  since?: string;
  until?: string;
  rerank?: boolean | string;
}

export interface IndexChanges {
  updated: number;
  removed: number;
  skipped: string[];
  embedded_chunks: number;
  total_chunks: number;
}
