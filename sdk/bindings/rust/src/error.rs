use crate::sys;
use std::ffi::CStr;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// The statuses of the C API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    InvalidArgument,
    NotFound,
    BadFile,
    Unsupported,
    TooLong,
    IoFailed,
    NetworkFailed,
    BackendFailed,
    OutOfMemory,
    Cancelled,
    Busy,
    /// Also any status that a later library added.
    InternalError,
}

#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: sys::Status) -> Result<()> {
    let kind = match status {
        0 => return Ok(()),
        1 => ErrorKind::InvalidArgument,
        2 => ErrorKind::NotFound,
        3 => ErrorKind::BadFile,
        4 => ErrorKind::Unsupported,
        5 => ErrorKind::TooLong,
        6 => ErrorKind::IoFailed,
        7 => ErrorKind::NetworkFailed,
        8 => ErrorKind::BackendFailed,
        9 => ErrorKind::OutOfMemory,
        10 => ErrorKind::Cancelled,
        11 => ErrorKind::Busy,
        _ => ErrorKind::InternalError,
    };
    // SAFETY: the text is never null, and lasts until this thread's next call.
    Err(Error::new(kind, unsafe { CStr::from_ptr(sys::nopal_last_error()) }.to_string_lossy()))
}
