//! The lexer, the parser, the checker and the formatter.
#![no_main]

use tidegate::Policy;

const TOOLS: &str = include_str!("../../tests/fixtures/tools.yaml");

libfuzzer_sys::fuzz_target!(|text: &str| {
    let compile = |text| {
        let sources = [("policy.tide", text), ("tools.yaml", TOOLS), ("../fixtures/tools.yaml", TOOLS)];
        Policy::from_sources(sources).map_err(|error| error.to_string()).is_ok()
    };
    let compiles = compile(text);
    match Policy::format("policy.tide", text.as_bytes()) {
        Ok(formatted) => {
            assert_eq!(Policy::format("policy.tide", formatted.as_bytes()).unwrap(), formatted);
            assert!(formatted == text || compile(&formatted) == compiles);
        }
        Err(error) => assert!(!compiles && !error.to_string().contains("a fault in Tidegate")),
    }
});
