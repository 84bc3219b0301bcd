//! The lexer, the parser, the formatter and the checker.
#![no_main]

use tidegate::{Policy, PolicyError};

const TOOLS: &str = include_str!("../../tests/fixtures/tools.yaml");

/// Drawing mistakes and compiling the library cost far more than parsing, and would starve the search.
const MOST_DRAWN: usize = 200;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let draw = |error: PolicyError| assert!(text.len() > MOST_DRAWN || error.to_string().contains("tide::"));
    let compiles = |text| {
        let sources = [("policy.tide", text), ("tools.yaml", TOOLS), ("../fixtures/tools.yaml", TOOLS)];
        Policy::from_sources(sources).map_err(draw).is_ok()
    };
    match Policy::format("policy.tide", text.as_bytes()) {
        Ok(formatted) => {
            assert_eq!(Policy::format("policy.tide", formatted.as_bytes()).unwrap(), formatted);
            assert!(text.contains("std") || compiles(text) == compiles(&formatted));
        }
        Err(error) => draw(error),
    }
});
