//! Generates the parser, compiles the program that sandboxes start with, and finds a Z3 library to link against.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const NO_Z3: &str =
    "Tidegate needs the Z3 library (libz3), and none was found. Do one of these, then build again:

    python3 -m pip install z3-solver      (the current Z3, from its makers)
    sudo apt install libz3-dev            (Debian and Ubuntu)
    make z3                               (in a Tidegate checkout; needs no root)

If Z3 is already installed, set Z3_LIBRARY_PATH_OVERRIDE to the folder that holds the library.";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=grammar");
    lalrpop::Configuration::new().set_in_dir("grammar").set_out_dir(env::var("OUT_DIR")?).process()?;

    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        compile_listener()?;
    }

    // Tests of recorded data that is kept outside the project show as ignored where it is absent.
    if Path::new("../shared/data").is_dir() {
        println!("cargo::rerun-if-changed=../shared/data");
        println!("cargo::rustc-cfg=shared_data");
    }
    if env::var_os("DOCS_RS").is_some() {
        return Ok(());
    }
    match find_z3() {
        Ok(folder) => {
            let folder = folder.display();
            println!("cargo::rustc-link-search=native={folder}");
            // The command finds a copy of the library that is installed with it, wherever the two are moved.
            let origin = if env::var("CARGO_CFG_TARGET_OS")? == "macos" { "@loader_path" } else { "$ORIGIN" };
            println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{origin}/../libexec/tidegate");
            // `cargo install` copies no library, so by default the one that was linked is looked for too.
            println!("cargo::rerun-if-env-changed=TIDEGATE_RELOCATABLE");
            if env::var_os("TIDEGATE_RELOCATABLE").is_none_or(|value| value.is_empty()) {
                println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
            }
            Ok(())
        }
        Err(message) => {
            eprintln!("{message}");
            std::process::exit(1);
        }
    }
}

/// The library embeds this program, since the executable that it is part of may be anything, such as Python.
fn compile_listener() -> Result<(), Box<dyn Error>> {
    const SOURCE: &str = "src/workspace/sandbox/listen.rs";
    println!("cargo::rerun-if-changed={SOURCE}");
    let status = Command::new(env::var("RUSTC")?)
        .args([SOURCE, "--edition=2024", "-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols"])
        .args(["--target", &env::var("TARGET")?, "--out-dir", &env::var("OUT_DIR")?])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("{SOURCE} did not compile").into()) }
}

fn find_z3() -> Result<PathBuf, String> {
    println!("cargo::rerun-if-env-changed=Z3_LIBRARY_PATH_OVERRIDE");
    if let Some(folder) = env::var_os("Z3_LIBRARY_PATH_OVERRIDE").map(PathBuf::from) {
        return holding_z3(&folder).ok_or_else(|| {
            let folder = folder.display();
            format!("Z3_LIBRARY_PATH_OVERRIDE is `{folder}`, which does not hold Z3.\n{NO_Z3}")
        });
    }
    let places: [fn() -> Option<PathBuf>; 4] = [from_make, from_pkg_config, from_linker, from_python];
    places.iter().find_map(|place| holding_z3(&place()?)).ok_or_else(|| NO_Z3.to_owned())
}

fn holding_z3(folder: &Path) -> Option<PathBuf> {
    let library =
        ["libz3.so", "libz3.dylib"].iter().map(|name| folder.join(name)).find(|file| file.is_file())?;
    println!("cargo::rerun-if-changed={}", library.display());
    folder.canonicalize().ok()
}

/// Where `make z3` installs: outside the checkout, so that an installed binary outlives it.
fn from_make() -> Option<PathBuf> {
    let data = env::var_os("XDG_DATA_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(env::var_os("HOME")?).join(".local/share")))?;
    Some(data.join("tidegate/z3/lib"))
}

fn from_pkg_config() -> Option<PathBuf> {
    output("pkg-config", &["--variable=libdir", "z3"])
}

fn from_linker() -> Option<PathBuf> {
    let library = output("cc", &["-print-file-name=libz3.so"]).filter(|path| path.is_absolute())?;
    library.parent().map(Path::to_owned)
}

fn from_python() -> Option<PathBuf> {
    let script = "import importlib.util as u; print(u.find_spec('z3').submodule_search_locations[0])";
    Some(output("python3", &["-c", script])?.join("lib"))
}

fn output(program: &str, arguments: &[&str]) -> Option<PathBuf> {
    let output = Command::new(program).args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| PathBuf::from(text.trim()))
}
