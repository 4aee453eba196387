//! Bytes and files: object stores, and the readers of the file formats that DataFusion's own do not serve.

pub mod file_kind;
pub mod storage;
pub mod text;
