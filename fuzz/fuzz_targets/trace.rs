//! Every importer. What is imported must read back the same from the native format.
#![no_main]

use tidegate::Trace;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Trace::parse_all(bytes) {
        Ok(traces) => {
            for native in traces.iter().map(Trace::to_json_lines) {
                assert_eq!(Trace::parse(native.as_bytes()).unwrap().to_json_lines(), native);
            }
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
