use crate::error::check;
use crate::handle::{Handle, ask, c_json, c_path, c_string, parse};
use crate::sys::{self, Raw, Status, Text, User};
use crate::{Backend, Event, Model, ModelOptions, Result, RuntimeOptions};
use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::ptr::null;
use std::sync::Arc;

/// The backends, their threads, and the store of models. Clones share them.
#[derive(Clone, Debug)]
pub struct Runtime(pub(crate) Arc<Handle>);

unsafe extern "C" fn pass_event<F: Fn(Event)>(user: User, event: Text) {
    // SAFETY: the runtime's handle owns the closure, and the text lasts for the call.
    let (closure, event) = unsafe { (&*user.cast::<F>(), CStr::from_ptr(event)) };
    if let Ok(event) = parse(event) {
        // The panic hook has reported it, and there may be no caller to pass it to.
        let _ = catch_unwind(AssertUnwindSafe(|| closure(event)));
    }
}

impl Runtime {
    /// With the default options, and no events.
    pub fn new() -> Result<Self> {
        Self::with(&RuntimeOptions::default(), |_| {})
    }

    /// `on_event` is called from any thread, and may use Nopal only to cancel.
    pub fn with<F: Fn(Event) + Send + Sync + 'static>(options: &RuntimeOptions, on_event: F) -> Result<Self> {
        let (options, on_event) = (c_json(options)?, Arc::new(on_event));
        let user = Arc::as_ptr(&on_event).cast_mut().cast();
        // SAFETY: the handle keeps the closure until no more events can come.
        unsafe {
            let create = |runtime| sys::nopal_runtime_create(options.as_ptr(), Some(pass_event::<F>), user, runtime);
            Handle::new(&on_event, sys::nopal_runtime_free, create).map(Self)
        }
    }

    /// Opens a `.cact` file, which must not be written to while it is open. A GGUF file, a folder or a hub id is
    /// converted first, once, which may take minutes.
    pub fn open(&self, name: impl AsRef<Path>) -> Result<Model> {
        self.open_with(name, &ModelOptions::default())
    }

    pub fn open_with(&self, name: impl AsRef<Path>, options: &ModelOptions) -> Result<Model> {
        let name = c_path(name.as_ref())?;
        // SAFETY: the library copies the name.
        unsafe {
            self.model(options, |options, model| sys::nopal_model_open(self.0.raw, name.as_ptr(), options, model))
        }
    }

    /// Opens a `.cact` file that begins at `offset`, a multiple of 4.
    pub fn open_descriptor(&self, file: impl AsFd, offset: u64, options: &ModelOptions) -> Result<Model> {
        let (runtime, file) = (self.0.raw, file.as_fd().as_raw_fd());
        // SAFETY: the library needs the descriptor only during the call.
        unsafe {
            self.model(options, |options, model| {
                sys::nopal_model_open_descriptor(runtime, file, offset, options, model)
            })
        }
    }

    /// Opens the bytes of a `.cact` file where they lie, which must be at a multiple of 8.
    pub fn open_memory(&self, bytes: &'static [u8], options: &ModelOptions) -> Result<Model> {
        let (runtime, start, size) = (self.0.raw, bytes.as_ptr(), bytes.len());
        // SAFETY: the bytes outlive the model.
        unsafe {
            self.model(options, |options, model| sys::nopal_model_open_memory(runtime, start, size, options, model))
        }
    }

    pub fn backends(&self) -> Result<Vec<Backend>> {
        #[derive(serde::Deserialize)]
        struct Listing {
            backends: Vec<Backend>,
        }
        // SAFETY: the handle is a runtime.
        Ok(unsafe { ask::<Listing>(|result| sys::nopal_backends(self.0.raw, null(), result)) }?.backends)
    }

    /// The key for hand-offs, in place of the environment's.
    pub fn set_cloud_key(&self, key: Option<&str>) -> Result<()> {
        let key = key.map(c_string).transpose()?;
        // SAFETY: the library copies the key.
        check(unsafe { sys::nopal_set_cloud_key(self.0.raw, key.as_deref().map_or(null(), CStr::as_ptr)) })
    }

    /// For a memory warning: gives back what every model, session and index can, also during an answer.
    pub fn trim(&self, drop_cache: bool) -> Result<()> {
        let options = c_json(&crate::json!({ "drop_cache": drop_cache }))?;
        // SAFETY: the text lasts for the call.
        check(unsafe { sys::nopal_runtime_trim(self.0.raw, options.as_ptr()) })
    }

    /// Stops every call in progress.
    pub fn cancel(&self) {
        // SAFETY: any thread may cancel.
        unsafe { sys::nopal_runtime_cancel(self.0.raw) }
    }

    /// # Safety
    /// On success, `open` must write a model.
    unsafe fn model(&self, options: &ModelOptions, open: impl FnOnce(Text, *mut Raw) -> Status) -> Result<Model> {
        let options = c_json(options)?;
        // SAFETY: as the caller promises.
        let handle = unsafe { Handle::new(&self.0, sys::nopal_model_free, |model| open(options.as_ptr(), model)) }?;
        Ok(Model { handle, runtime: self.clone() })
    }
}
