//! Topics, subscription groups and consumer offsets, persisted to sled.
