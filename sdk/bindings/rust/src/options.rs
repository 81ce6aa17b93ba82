//! What goes into a call. Each method sets the C API's key of its name.

use serde::Serialize;
use serde_json::{Map, Value, json};
use std::path::Path;

macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $($key:ident: $type:ty),* } $(paths { $($path:ident),* })?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize)]
        pub struct $name(Map<String, Value>);

        impl $name {
            /// Sets any key, such as one that has no method. The library refuses one that it does not know.
            #[must_use]
            pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
                self.0.insert(key.into(), value.into());
                self
            }

            $(
                #[must_use]
                pub fn $key(self, $key: $type) -> Self {
                    self.set(stringify!($key), $key)
                }
            )*

            $($(
                #[must_use]
                pub fn $path(self, $path: impl AsRef<Path>) -> Self {
                    // What is not UTF-8 goes as bytes, which the library refuses by the key's name.
                    let path = $path.as_ref().as_os_str();
                    self.set(stringify!($path), path.to_str().map_or_else(|| json!(path.as_encoded_bytes()), Value::from))
                }
            )*)?
        }
    };
}

options! {
    /// `cores` is "performance", "all", or a list of their numbers.
    RuntimeOptions { threads: usize, cores: impl Into<Value>, low_power: bool, backend: &str } paths { config, home }
}

options! {
    ModelOptions { context: usize } paths { draft_model }
}

options! {
    /// Begin with [`Request::chat`] or [`Request::prompt`].
    Request {
        max_tokens: usize, stop: &[&str], temperature: f64, top_k: usize, top_p: f64, min_p: f64,
        repetition_penalty: f64, seed: u64, schema: Value, tools: Vec<Value>, tool_choice: impl Into<Value>,
        thinking: bool, rag: Value, frequency_penalty: f64, presence_penalty: f64, logit_bias: Value,
        stop_repetition: bool, logprobs: usize, draft: bool, parallel_tool_calls: bool, max_tools: usize, strict: bool,
        show_schema: bool, continue_final_message: bool, suffix: &str, truncate: bool, router: Value
    }
}

options! {
    /// Set `content` to a vector of [`Part`]s for images, and `tool_calls` to feed calls back.
    Message { role: &str, content: impl Into<Value> }
}

options! {
    /// Live captions take only `language`, `translate`, `vocabulary` and `step`. Recordings take all but `step`.
    SpeechOptions { language: &str, translate: bool, vocabulary: &str, beam_size: usize, word_timestamps: bool, speakers: bool, speaker_count: usize, speaker_model: &str, checkpoint: &str, step: f64 }
}

options! {
    /// Give a `path` of documents to follow, a `file` to keep the index in, or both. A `name` is for `rag`.
    IndexOptions { encoding: &str, name: &str } paths { path, file }
}

options! {
    /// Dates are such as "2027-01-31". `rerank` is true, or a model's name.
    QueryOptions { top: usize, sources: &[&str], since: &str, until: &str, rerank: impl Into<Value> }
}

options! {
    /// Without `truncate`, a text that is longer than the model reads is an error.
    EmbedOptions { truncate: bool }
}

options! {
    /// The `format` is "txt", "srt" or "vtt". To format in parts, pass each `next_cue` as the next `first_cue`.
    FormatOptions { format: &str, summary: &str, first_cue: usize }
}

options! {
    /// By default, mono 16-bit samples at 16 kHz.
    PcmFormat { sample_rate: usize, channels: usize }
}

options! {
    /// A part of a message's content. `stride` is the bytes from one row of pixels to the next, and `rotation` the
    /// degrees clockwise that turn them upright.
    Part { stride: usize, rotation: usize, detail: &str }
}

impl PcmFormat {
    /// 32-bit floats, from -1 to 1.
    pub fn floats() -> Self {
        Self::default().set("type", "float32")
    }
}

impl Part {
    pub fn text(text: &str) -> Self {
        Self::default().set("type", "text").set("text", text)
    }

    /// Takes the bytes of a JPEG, PNG, WebP or GIF file.
    pub fn image(file: &[u8]) -> Self {
        Self::default().set("type", "image_url").set("image_url", format!("data:;base64,{}", base64(file)))
    }

    /// `format` is "rgb", "rgba", "bgra", "nv21" or "nv12".
    pub fn pixels(pixels: &[u8], format: &str, width: usize, height: usize) -> Self {
        let part = Self::default().set("type", "image").set("pixels", base64(pixels));
        part.set("format", format).set("width", width).set("height", height)
    }

    /// For a model that hears, or for the cloud.
    pub fn recording(pcm: &[u8], format: &PcmFormat) -> Self {
        Self::default().set("type", "input_audio").set("input_audio", format.clone().set("pcm", base64(pcm)).0)
    }
}

impl From<Part> for Value {
    fn from(part: Part) -> Self {
        Self::Object(part.0)
    }
}

fn base64(bytes: &[u8]) -> String {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits = |chunk: &[u8]| {
        let group = (0..3).fold(0, |group, at| group << 8 | usize::from(chunk.get(at).copied().unwrap_or(0)));
        [0, 1, 2, 3].map(|at| if at <= chunk.len() { char::from(DIGITS[group >> (18 - 6 * at) & 63]) } else { '=' })
    };
    bytes.chunks(3).flat_map(digits).collect()
}

impl Request {
    /// Takes the whole conversation.
    pub fn chat(messages: impl IntoIterator<Item = Message>) -> Self {
        Self::default().set("messages", Value::from_iter(messages.into_iter().map(|message| message.0)))
    }

    /// Takes plain text to continue, with no template.
    pub fn prompt(text: &str) -> Self {
        Self::default().set("prompt", text)
    }
}

impl Message {
    pub fn system(content: impl Into<Value>) -> Self {
        Self::default().role("system").content(content)
    }

    pub fn user(content: impl Into<Value>) -> Self {
        Self::default().role("user").content(content)
    }

    pub fn assistant(content: impl Into<Value>) -> Self {
        Self::default().role("assistant").content(content)
    }
}
