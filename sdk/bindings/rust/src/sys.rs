//! The C API. Its headers state the rules.

use std::ffi::{c_char, c_int, c_void};

/// Any of the opaque types.
pub type Raw = *mut c_void;
pub type Text = *const c_char;
pub type User = *mut c_void;
pub type Status = i32;

pub type OnEvent = unsafe extern "C" fn(User, Text);
pub type OnText = unsafe extern "C" fn(User, Text, usize) -> c_int;
pub type OnJson = unsafe extern "C" fn(User, Text) -> c_int;
pub type OnEmbeddings = unsafe extern "C" fn(User, *const f32, usize, usize) -> c_int;

unsafe extern "C" {
    pub fn nopal_last_error() -> Text;
    pub fn nopal_result_json(result: Raw) -> Text;
    pub fn nopal_result_free(result: Raw);

    pub fn nopal_runtime_create(options: Text, on_event: Option<OnEvent>, user: User, runtime: *mut Raw) -> Status;
    pub fn nopal_set_cloud_key(runtime: Raw, key: Text) -> Status;
    pub fn nopal_backends(runtime: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_runtime_trim(runtime: Raw, options: Text) -> Status;
    pub fn nopal_runtime_cancel(runtime: Raw);
    pub fn nopal_runtime_free(runtime: Raw);

    pub fn nopal_model_open(runtime: Raw, name: Text, options: Text, model: *mut Raw) -> Status;
    pub fn nopal_model_open_descriptor(
        runtime: Raw,
        file: c_int,
        offset: u64,
        options: Text,
        model: *mut Raw,
    ) -> Status;
    pub fn nopal_model_open_memory(
        runtime: Raw,
        bytes: *const u8,
        size: usize,
        options: Text,
        model: *mut Raw,
    ) -> Status;
    pub fn nopal_inspect(model: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_plan(model: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_tokenize(model: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_embed(model: Raw, request: Text, on_embeddings: OnEmbeddings, user: User, result: *mut Raw) -> Status;
    pub fn nopal_model_free(model: Raw);

    pub fn nopal_session_create(model: Raw, options: Text, session: *mut Raw) -> Status;
    pub fn nopal_complete(session: Raw, request: Text, on_text: OnText, user: User, result: *mut Raw) -> Status;
    pub fn nopal_complete_events(session: Raw, request: Text, on_event: OnJson, user: User, result: *mut Raw)
    -> Status;
    pub fn nopal_session_trim(session: Raw, options: Text) -> Status;
    pub fn nopal_session_save(session: Raw, path: Text) -> Status;
    pub fn nopal_session_restore(session: Raw, path: Text) -> Status;
    pub fn nopal_session_cancel(session: Raw);
    pub fn nopal_session_free(session: Raw);

    pub fn nopal_audio_open(runtime: Raw, options: Text, audio: *mut Raw) -> Status;
    pub fn nopal_audio_from_samples(runtime: Raw, samples: *const f32, count: usize, audio: *mut Raw) -> Status;
    pub fn nopal_audio_from_pcm(runtime: Raw, bytes: *const u8, size: usize, format: Text, audio: *mut Raw) -> Status;
    pub fn nopal_transcribe(model: Raw, audio: Raw, request: Text, on: OnJson, user: User, result: *mut Raw) -> Status;
    pub fn nopal_format_transcript(runtime: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_make_notes(session: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_audio_free(audio: Raw);

    pub fn nopal_stream_create(model: Raw, options: Text, stream: *mut Raw) -> Status;
    pub fn nopal_stream_feed(stream: Raw, samples: *const f32, count: usize, result: *mut Raw) -> Status;
    pub fn nopal_stream_feed_pcm(stream: Raw, bytes: *const u8, size: usize, format: Text, result: *mut Raw) -> Status;
    pub fn nopal_stream_flush(stream: Raw, result: *mut Raw) -> Status;
    pub fn nopal_stream_cancel(stream: Raw);
    pub fn nopal_stream_free(stream: Raw);

    pub fn nopal_index_open(model: Raw, options: Text, index: *mut Raw) -> Status;
    pub fn nopal_index_sync(index: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_index_add(index: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_index_delete(index: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_index_query(index: Raw, request: Text, result: *mut Raw) -> Status;
    pub fn nopal_index_free(index: Raw);
}
