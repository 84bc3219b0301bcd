//! The `tidegate` command. It uses the library's public interface and nothing else.

mod cli;
mod draft;
mod learn;
mod replay;

fn main() -> std::process::ExitCode {
    cli::run().into()
}
