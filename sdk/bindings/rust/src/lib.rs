//! Language, speech and embedding models on the device.
//!
//! Calls block. Everything is freed when it is dropped, in any order.

mod conversation;
mod error;
mod handle;
mod index;
mod model;
mod options;
mod results;
mod runtime;
mod session;
mod speech;
mod sys;

pub use conversation::Conversation;
pub use error::{Error, ErrorKind, Result};
pub use handle::Canceller;
pub use index::Index;
pub use model::Model;
pub use options::{
    EmbedOptions, FormatOptions, IndexOptions, Message, ModelOptions, Part, PcmFormat, QueryOptions, Request,
    RuntimeOptions, SpeechOptions,
};
pub use results::{
    Backend, Caption, Chunk, Completion, CompletionEvent, Event, FormattedTranscript, FunctionCall, Gap, IndexChanges,
    Note, Notes, Recovery, Segment, TokenLogprobs, Transcript, Word,
};
pub use runtime::Runtime;
pub use serde_json::{Value, json};
pub use session::Session;
pub use speech::{Audio, Captioner};
