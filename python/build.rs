//! Tells the extension where the wheel puts Z3: `libexec/tidegate` under the installation's prefix.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // From PREFIX/tidegate after `pip install --target`, and from PREFIX/lib/python3.x/site-packages/tidegate.
    for prefix in ["..", "../../../.."] {
        println!("cargo::rustc-link-arg=-Wl,-rpath,$ORIGIN/{prefix}/libexec/tidegate");
    }
}
