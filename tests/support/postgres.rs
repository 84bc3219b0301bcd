//! A real PostgreSQL server of the test's own, on loopback. Include it with `#[path]`. The benchmark does too, and has
//! no PostgreSQL client.
#![allow(dead_code, reason = "each test program uses a part")]

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

pub const PASSWORD: &str = "tide-pw-5e1f";
/// The server will not run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: PathBuf,
    pub port: u16,
    /// Stops the server and removes its files when its input ends, so also if the test is killed.
    janitor: Child,
}

impl Postgres {
    /// With the default settings, apart from room for more connections.
    pub fn start() -> Self {
        Self::start_with("", &[])
    }

    /// One for all the tests of a program that leave it running. Each takes a [`Postgres::fresh_url`].
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(|| Postgres::start_with("fsync = off", &[]));
        &SHARED
    }

    /// With more lines of `postgresql.conf`, and files beside it.
    pub fn start_with(settings: &str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new().prefix("tidegate-postgres-").tempdir_in("/tmp").unwrap().keep();
        put(&folder.join("password"), PASSWORD);
        give(&folder, 0o700);
        let mut janitor = as_owner("sh", &folder);
        janitor.args(["-c", r#"read -r line; "$0" stop -D data -m immediate; rm -rf "$1""#]);
        janitor.arg(program("pg_ctl")).arg(&folder).process_group(0);
        let janitor =
            janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { folder, port: 0, janitor };
        // This collation does not order text by its bytes, and neither do those of most real servers.
        let setup = "-D data -U tidegate --pwfile password -A password -E UTF8 --locale C --locale-provider icu --icu-locale en-US --no-sync";
        assert!(server.run("initdb", setup), "{}", server.log());
        files.iter().for_each(|(name, text)| put(&server.folder.join("data").join(name), text));
        let mut file =
            fs::File::options().append(true).open(server.folder.join("data/postgresql.conf")).unwrap();
        writeln!(
            file,
            "listen_addresses = '127.0.0.1'\nunix_socket_directories = '{}'",
            server.folder.display()
        )
        .unwrap();
        writeln!(file, "max_connections = 200\n{settings}").unwrap();
        // Below the ports that the system hands out, so that no client has it after a restart.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
        for _ in 0..5 {
            server.port = ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap();
            if server.try_resume() {
                return server;
            }
        }
        panic!("{}", server.log());
    }

    /// Of its first database.
    pub fn url(&self) -> String {
        format!("postgres://tidegate:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    /// Of a new, empty schema. It has a query, so add options with `&`.
    #[cfg(test)]
    pub fn fresh_url(&self) -> String {
        use std::sync::atomic::{AtomicUsize, Ordering};
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let schema = format!("store_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        client(&self.url()).batch_execute(&format!("CREATE SCHEMA {schema}")).unwrap();
        format!("{}?application_name={schema}&options=-csearch_path%3D{schema}", self.url())
    }

    pub fn socket_folder(&self) -> &Path {
        &self.folder
    }

    /// As a crash would: with no goodbye, and recovery from its log at the next start.
    pub fn stop(&self) {
        assert!(self.run("pg_ctl", "stop -D data -m immediate -t 300"), "{}", self.log());
    }

    pub fn resume(&self) {
        assert!(self.try_resume(), "{}", self.log());
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    fn try_resume(&self) -> bool {
        self.run("pg_ctl", &format!("start -D data -t 300 -o -p{}", self.port))
    }

    fn run(&self, name: &str, words: &str) -> bool {
        let log = fs::File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        let mut command = as_owner(program(name), &self.folder);
        command.args(words.split(' ')).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        command.status().unwrap().success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Waiting closes its input first.
        _ = self.janitor.wait();
    }
}

#[cfg(test)]
pub fn client(url: &str) -> postgres::Client {
    postgres::Client::connect(url, postgres::NoTls).unwrap()
}

/// Makes a state folder with the key that all the hosts of a test share.
pub fn put_key(home: &Path) {
    fs::create_dir_all(home).unwrap();
    fs::write(home.join("audit.key"), format!("{}=\n", "A".repeat(43))).unwrap();
    fs::set_permissions(home.join("audit.key"), fs::Permissions::from_mode(0o600)).unwrap();
}

/// Debian keeps the server's programs off the `PATH`.
fn program(name: &str) -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = debian.map(|version| version.path().join("bin")).chain(std::env::split_paths(&path));
    let folder = folders.find(|folder| folder.join("initdb").exists());
    folder.unwrap_or_else(|| panic!("these tests need PostgreSQL's server; use `make test`")).join(name)
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn as_owner(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn put(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    give(path, 0o600);
}

fn give(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    if is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
