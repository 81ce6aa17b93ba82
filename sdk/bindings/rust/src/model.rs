use crate::handle::{Handle, ask, c_json};
use crate::sys::{self, User};
use crate::{EmbedOptions, Result, Runtime, Value, json};
use serde::de::IgnoredAny;
use std::ffi::c_int;
use std::ptr::null;
use std::slice;
use std::sync::Arc;

/// One mapped file. Clones share it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) handle: Arc<Handle>,
    pub(crate) runtime: Runtime,
}

unsafe extern "C" fn keep_rows(user: User, values: *const f32, rows: usize, width: usize) -> c_int {
    // SAFETY: `embed` lends its vector, and the values last for the call.
    let (kept, values) = unsafe { (&mut *user.cast::<Vec<Vec<f32>>>(), slice::from_raw_parts(values, rows * width)) };
    kept.extend(values.chunks(width).map(Vec::from));
    0
}

impl Model {
    /// The file: its family, size, quality and tensors.
    pub fn inspect(&self) -> Result<Value> {
        // SAFETY: the handle is a model.
        unsafe { ask(|result| sys::nopal_inspect(self.handle.raw, null(), result)) }
    }

    /// Which backend runs each layer, and why.
    pub fn plan(&self) -> Result<Value> {
        // SAFETY: the handle is a model.
        unsafe { ask(|result| sys::nopal_plan(self.handle.raw, null(), result)) }
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        #[derive(serde::Deserialize)]
        struct Tokens {
            ids: Vec<u32>,
        }
        let request = c_json(&json!({ "text": text }))?;
        // SAFETY: the text lasts for the call.
        Ok(unsafe { ask::<Tokens>(|result| sys::nopal_tokenize(self.handle.raw, request.as_ptr(), result)) }?.ids)
    }

    /// A vector for each text. Many texts in one call are faster than one in each.
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        self.embed_with(texts, &EmbedOptions::default())
    }

    pub fn embed_with(&self, texts: &[impl AsRef<str>], options: &EmbedOptions) -> Result<Vec<Vec<f32>>> {
        let request = c_json(&options.clone().set("texts", Vec::from_iter(texts.iter().map(AsRef::as_ref))))?;
        let mut rows = Vec::<Vec<f32>>::new();
        let user = (&raw mut rows).cast();
        // SAFETY: the callback runs on this thread, during the call.
        let IgnoredAny =
            unsafe { ask(|result| sys::nopal_embed(self.handle.raw, request.as_ptr(), keep_rows, user, result)) }?;
        Ok(rows)
    }
}
