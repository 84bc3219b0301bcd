//! Build tools, test runners and package managers. They run the project's own code, so they are
//! opaque, but a file that they are merely told of is not taken to be written.

use super::super::options::{Options, Order};
use super::super::word::{Word, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    (
        "cargo go npm pnpm yarn bun deno pip uv poetry pipenv pdm hatch rye asdf pyenv rbenv nvm fnm stack twine gem bundle composer mvn gradle \
         ./gradlew ./mvnw dotnet mix swift make just mise task cmake ctest ninja bazel docker podman helm",
        manage,
    ),
    (
        "pytest unittest tox nox jest vitest mocha rspec tsc mypy pyright pylint flake8 shellcheck actionlint \
         yamllint golangci-lint rustc gcc g++ cc clang clang++ javac json.tool py_compile basedpyright ty bandit \
         hadolint staticcheck phpunit phpstan",
        build,
    ),
    // These keep the meaning of what they rewrite.
    (
        "prettier biome eslint oxlint ruff black isort gofmt goimports gofumpt rustfmt clang-format shfmt rubocop",
        build,
    ),
    ("npx bunx uvx pipx", |run| launch(run, run.arguments)),
];

/// Programs, each with the actions by which it runs any other program.
const LAUNCHERS: [(&str, &str); 3] = [
    ("uv poetry pipenv pdm hatch rye", "run"),
    ("npm pnpm yarn bundle asdf pyenv rbenv nvm fnm stack", "exec dlx"),
    ("bun mise", "x exec"),
];
const OUTPUTS: &str = "-o --output --out --out-dir --outDir --outFile --outfile --target-dir --output-file --junitxml -coverprofile";

fn manage(run: &mut Run<'_>) {
    let own = run.arguments.split(|word| word == "--").next().unwrap_or_default();
    let options = Options::parse(own, "");
    let action = options.operand(0);
    let rest =
        run.arguments.iter().position(|word| word == action).map_or(&[][..], |at| &run.arguments[at + 1..]);
    if LAUNCHERS
        .iter()
        .any(|(programs, actions)| is_among(run.program, programs) && is_among(action, actions))
    {
        // mise names the tools to load before `--`.
        let after = run.arguments.get(own.len() + 1..).filter(|_| run.program == "mise");
        return launch(run, after.unwrap_or(rest));
    }
    // npm and its like take `owner/name` for a repository on GitHub.
    if is_among(run.program, "npm pnpm yarn bun") && is_among(action, "install i add") {
        let packages =
            Options::parse(own, "-w -C --workspace --prefix --filter --dir --cwd --cache").operands;
        packages
            .iter()
            .filter(|name| is_repository(name))
            .for_each(|name| run.contact_url(&format!("https://github.com/{name}")));
    }
    // A Go module's path begins with the host that is asked for it.
    let is_module = |word: &Word| {
        !word.starts_with('.') && word.split_once('/').is_some_and(|(host, _)| host.contains('.'))
    };
    if run.program == "go"
        && is_among(action, "get install run mod")
        && options.operands.iter().any(is_module)
    {
        run.contact_service("fetch");
    }
    match (run.program, action) {
        ("deno" | "bun" | "go", "run") => {
            if let Some(script) = Options::leading(rest, "").operands.first() {
                run.shell.seen.runs_download |= script.contains("://") || (script == "-" && run.has_fetched);
                run.execute(script);
            }
        }
        ("deno" | "bun", _) if action == "eval" || options.has("-e --eval") => {
            return super::inline::read(run, &run.arguments.join(" "));
        }
        // A container may write to whatever is mounted in it.
        ("docker" | "podman", "run" | "cp") => {
            run.unknown(&rest.iter().flat_map(|word| word.split(':')).map(Word::from).collect::<Vec<_>>())
        }
        _ => {}
    }
    build(run);
}

fn is_repository(word: &str) -> bool {
    word.matches('/').count() == 1
        && !word.starts_with(['.', '/', '~', '@'])
        && !word.contains([':', '@'])
        && !word.ends_with("gz")
}

fn build(run: &mut Run<'_>) {
    run.mentioned(run.arguments);
    run.write(Options::parse(run.arguments, OUTPUTS).values(OUTPUTS));
    if run.program == "make" {
        for file in Options::parse(run.arguments, "-f --file").values("-f --file") {
            run.shell.seen.runs_download |= file == "-" && run.has_fetched;
            run.execute(file);
        }
    }
    run.opaque();
}

/// Runs the program that the arguments name, having fetched it if need be.
fn launch(run: &mut Run<'_>, arguments: &[Word]) {
    let options = run.options_in(arguments, "launcher", Order::BeforeOperands);
    run.opaque();
    run.shell.guess_options(run.program, &run.arguments[..run.arguments.len() - options.operands.len()]);
    run.mentioned(&options.other_values("").cloned().collect::<Vec<_>>());
    match options.operands.first() {
        Some(script) if super::web::repository_in(script).is_some() => {
            run.shell.seen.runs_download = true;
            run.contact_name(script);
        }
        Some(script) if script.contains("://") => {
            run.shell.seen.runs_download = true;
            run.contact_url(script);
        }
        Some(script) if script.ends_with(".py") || script == "-" => {
            run.hand_over(&[&["python".to_owned()], &options.operands[..]].concat());
        }
        // npm and its like take `owner/name` for a repository on GitHub.
        Some(name) if is_among(run.program, "npx bunx npm pnpm yarn bun") && is_repository(name) => {
            run.shell.seen.runs_download = true;
            run.contact_url(&format!("https://github.com/{name}"));
        }
        Some(name) => {
            let is_version = |version: &str| {
                version == "latest"
                    || version.starts_with(|own: char| own.is_ascii_digit()) && !version.contains(['/', ':'])
            };
            let bare = name
                .rsplit_once('@')
                .filter(|(_, version)| is_version(version))
                .map_or(&**name, |(bare, _)| bare);
            run.hand_over(&[&[bare.to_owned()], &options.operands[1..]].concat());
        }
        None => {}
    }
}
