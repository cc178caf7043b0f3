//! Tag and SQL92 message filters.
