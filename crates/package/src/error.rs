/// Why a package cannot be hosted, worded for its vendor.
#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Invalid(String),
}

pub(crate) type Result<T> = std::result::Result<T, PackageError>;

macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::PackageError::Invalid(format!($($message)*)) };
}
pub(crate) use invalid;
