use crate::handle::{Callback, Handle, ask, c_json, parse, pass_json};
use crate::sys;
use crate::{
    Canceller, Caption, FormatOptions, FormattedTranscript, Model, PcmFormat, Result, Runtime, Segment, SpeechOptions,
    Transcript, json,
};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Audio<'a> {
    File(&'a Path),
    /// Mono, from -1 to 1, at 16 kHz.
    Samples(&'a [f32]),
    /// Whole frames of interleaved samples, as a device gives them.
    Pcm(&'a [u8], &'a PcmFormat),
}

impl Audio<'_> {
    fn open(self, Runtime(runtime): &Runtime) -> Result<Arc<Handle>> {
        // SAFETY: the library copies the options and the samples.
        unsafe {
            match self {
                Self::File(path) => {
                    let options = c_json(&BTreeMap::from([("file", path)]))?;
                    let open = |audio| sys::nopal_audio_open(runtime.raw, options.as_ptr(), audio);
                    Handle::new(runtime, sys::nopal_audio_free, open)
                }
                Self::Pcm(bytes, format) => {
                    let format = c_json(format)?;
                    let open = |audio| {
                        sys::nopal_audio_from_pcm(runtime.raw, bytes.as_ptr(), bytes.len(), format.as_ptr(), audio)
                    };
                    Handle::new(runtime, sys::nopal_audio_free, open)
                }
                Self::Samples(samples) => {
                    let open =
                        |audio| sys::nopal_audio_from_samples(runtime.raw, samples.as_ptr(), samples.len(), audio);
                    Handle::new(runtime, sys::nopal_audio_free, open)
                }
            }
        }
    }
}

impl Runtime {
    /// Writes segments as plain text or as subtitles.
    pub fn format_transcript(&self, segments: &[Segment], options: &FormatOptions) -> Result<FormattedTranscript> {
        let request = c_json(&options.clone().set("segments", json!(segments)))?;
        // SAFETY: the text lasts for the call.
        unsafe { ask(|result| sys::nopal_format_transcript(self.0.raw, request.as_ptr(), result)) }
    }
}

impl Model {
    pub fn transcribe(&self, audio: Audio<'_>, options: &SpeechOptions) -> Result<Transcript> {
        self.segments(audio, options, |_| ControlFlow::Continue(()))
    }

    /// As `transcribe`, but gives each segment as soon as it is known. A break cancels the rest.
    pub fn segments(
        &self,
        audio: Audio<'_>,
        options: &SpeechOptions,
        mut on_segment: impl FnMut(&Segment) -> ControlFlow<()>,
    ) -> Result<Transcript> {
        let (model, audio, options) = (self.handle.raw, audio.open(&self.runtime)?, c_json(options)?);
        let mut segments = Vec::new();
        let mut take = |json: &CStr| {
            let segment = parse(json);
            let flow = segment.as_ref().map_or(ControlFlow::Break(()), &mut on_segment);
            segments.push(segment);
            flow
        };
        let transcript = Callback::<CStr>::lend(&mut take, |user| {
            // SAFETY: the callback is lent for the call.
            unsafe { ask(|result| sys::nopal_transcribe(model, audio.raw, options.as_ptr(), pass_json, user, result)) }
        })?;
        Ok(Transcript { segments: segments.into_iter().collect::<Result<_>>()?, ..transcript })
    }

    pub fn captioner(&self, options: &SpeechOptions) -> Result<Captioner> {
        let options = c_json(options)?;
        // SAFETY: the text lasts for the call.
        unsafe {
            let create = |stream| sys::nopal_stream_create(self.handle.raw, options.as_ptr(), stream);
            Handle::new(&self.handle, sys::nopal_stream_free, create).map(Captioner)
        }
    }
}

/// Live captions of one source.
#[derive(Debug)]
pub struct Captioner(Arc<Handle>);

impl Captioner {
    /// Runs the model when a step is due, so do not call it from an audio device's callback.
    pub fn feed(&mut self, samples: &[f32]) -> Result<Caption> {
        // SAFETY: the library copies the samples.
        unsafe { ask(|result| sys::nopal_stream_feed(self.0.raw, samples.as_ptr(), samples.len(), result)) }
    }

    /// As `feed`, for whole frames of interleaved samples.
    pub fn feed_pcm(&mut self, bytes: &[u8], format: &PcmFormat) -> Result<Caption> {
        let format = c_json(format)?;
        // SAFETY: the library copies the bytes.
        unsafe {
            ask(|result| sys::nopal_stream_feed_pcm(self.0.raw, bytes.as_ptr(), bytes.len(), format.as_ptr(), result))
        }
    }

    /// Confirms all that is pending.
    pub fn flush(&mut self) -> Result<Caption> {
        // SAFETY: the handle is a stream.
        unsafe { ask(|result| sys::nopal_stream_flush(self.0.raw, result)) }
    }

    pub fn canceller(&self) -> Canceller {
        Canceller { handle: Arc::downgrade(&self.0), cancel: sys::nopal_stream_cancel }
    }
}
