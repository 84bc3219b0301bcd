//! Tool specs, and the messages about them.
#![no_main]

use tidegate::Policy;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) =
        Policy::from_sources([("policy.tide", "use tools \"tools.yaml\""), ("tools.yaml", text)])
    {
        assert!(error.to_string().contains("tide::"));
    }
});
