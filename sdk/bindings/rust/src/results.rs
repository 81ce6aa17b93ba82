//! What comes out of a call. Each field is the C API's key of its name.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    Warning { message: String },
    Progress { stage: String, done: f64, total: f64 },
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Backend {
    pub name: String,
    pub available: bool,
    /// Why it is not.
    pub reason: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Completion {
    pub response: String,
    /// "stop", "tool_calls", "length", "repetition" or "cancelled".
    pub finish_reason: String,
    pub function_calls: Vec<FunctionCall>,
    pub reasoning: Option<String>,
    pub sources: Vec<Chunk>,
    pub confidence: Option<f64>,
    pub cloud_handoff: bool,
    pub prefill_tokens: usize,
    pub cached_tokens: usize,
    pub decode_tokens: usize,
    pub drafted_tokens: usize,
    pub accepted_tokens: usize,
    pub forced_tokens: usize,
    pub stop_string: Option<String>,
    pub dropped_messages: usize,
    pub dropped_tools: Vec<String>,
    pub logprobs: Option<Vec<TokenLogprobs>>,
    pub seed: Option<u64>,
    pub confidence_calibrated: bool,
    pub confidence_threshold: Option<f64>,
    pub cloud_handoff_reason: Option<String>,
    pub time_to_first_token_ms: f64,
    pub total_time_ms: f64,
    pub prefill_tps: f64,
    pub decode_tps: f64,
    pub ram_usage_mb: f64,
    pub ram_private_mb: f64,
    pub backends: Vec<String>,
    pub recoveries: Vec<Recovery>,
    /// Every key, with any that a later library adds.
    #[serde(skip)]
    pub details: Map<String, Value>,
}

/// A piece of an answer in progress.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompletionEvent {
    Text { text: String },
    Reasoning { text: String },
    // A call's first piece has its name, and a cloud model's id.
    ToolCall { index: usize, name: Option<String>, id: Option<String>, arguments: String },
    Logprobs { logprobs: TokenLogprobs },
    Sources { sources: Vec<Chunk> },
    Retraction,
    Warning { message: String },
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct TokenLogprobs {
    pub token: String,
    pub bytes: Vec<u8>,
    pub logprob: f64,
    /// Empty in the alternatives themselves.
    #[serde(default)]
    pub top_logprobs: Vec<TokenLogprobs>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    pub backend: String,
    pub reason: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct FunctionCall {
    /// Only the cloud's calls have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub name: String,
    pub arguments: Value,
    /// What some clouds want back with the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    pub text: String,
    pub language: Option<String>,
    pub duration: f64,
    #[serde(default)]
    pub segments: Vec<Segment>,
    pub gaps: Vec<Gap>,
    pub finish_reason: String,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Segment {
    pub start: f64,
    pub end: f64,
    pub text: String,
    pub confidence: f64,
    pub cloud_handoff: bool,
    pub language: Option<String>,
    pub speaker: Option<usize>,
    #[serde(default)]
    pub words: Vec<Word>,
}

/// A stretch that may be speech, and has no text.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Gap {
    pub start: f64,
    pub end: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Notes {
    pub summary: String,
    pub truncated: bool,
    pub sections: Vec<Note>,
    #[serde(default)]
    pub decisions: Vec<Note>,
    #[serde(default)]
    pub action_items: Vec<Note>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Note {
    pub start: f64,
    pub end: f64,
    pub text: String,
    pub quote: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Word {
    pub start: f64,
    pub end: f64,
    pub text: String,
    pub confidence: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct FormattedTranscript {
    pub text: String,
    pub next_cue: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Caption {
    /// New text, which will not change.
    pub confirmed: String,
    /// All that may still change.
    pub pending: String,
    pub words: Vec<Word>,
    pub segments: Vec<Segment>,
    pub gaps: Vec<Gap>,
    pub audio_time: f64,
    pub language: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Chunk {
    pub source: String,
    pub score: f64,
    pub heading: String,
    pub content: String,
    pub location: String,
    pub page: Option<u32>,
    pub row: Option<u32>,
    pub seconds: Option<u32>,
    pub date: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct IndexChanges {
    pub updated: usize,
    pub removed: usize,
    pub skipped: Vec<String>,
    pub embedded_chunks: usize,
    pub total_chunks: usize,
}
