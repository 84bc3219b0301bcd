//! Tells the extension where the wheel puts Z3: `libexec/tidegate` under the installation's prefix.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // From PREFIX/tidegate after `pip install --target`, and from PREFIX/lib/python3.x/site-packages/tidegate.
    // The last is its place in the archive, where auditwheel looks.
    for prefix in ["..", "../../../..", concat!("../tidegate-", env!("CARGO_PKG_VERSION"), ".data/data")] {
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/{prefix}/libexec/tidegate");
    }
}
