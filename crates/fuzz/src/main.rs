//! One libFuzzer program for all targets, so that they cost one build. `scripts/fuzz` runs it.

#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(minimq_fuzz::prepare);

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CHECK), |input: &[u8]| CHECK(input));
