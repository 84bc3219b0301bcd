//! What the agent is shown of its own installation: its program, and a copy of its settings that it can change without
//! reaching the real ones.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use regex::Regex;

use super::Error;
use super::login::Login;
use super::profile::Profile;
use crate::adapters::hooks::command::{Options, managed_settings};
use crate::digest::digest;
use crate::runtime::{RuntimeError, private_folder};
use crate::workspace::{HELPER, Mount, discard};

/// Where the sandbox has the hooks' program and their socket.
const SHARED: &str = "/run/tidegate/agent";
pub(super) const SOCKET: &str = "socket";
/// These name files of certificate authorities, without which a company's gateway is not trusted.
const AUTHORITIES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];
const OWN_VARIABLES: [(&str, &str); 3] = [
    // A server that it starts is in the sandbox with it.
    ("NO_PROXY", "localhost,127.0.0.1,::1"),
    ("no_proxy", "localhost,127.0.0.1,::1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
];

pub(super) struct Home {
    private: PathBuf,
    shared: PathBuf,
    /// The real folder of the agent's settings, and its copy.
    real: PathBuf,
    copy: PathBuf,
    pub mounts: Vec<Mount>,
    pub variables: Vec<(OsString, OsString)>,
    /// The base URLs that its variables, its settings and its command line give.
    pub model_urls: Vec<String>,
}

impl Home {
    /// Makes the copies in `folder`, and puts the real path of the agent's program in `words`.
    pub(super) fn lay_out(
        profile: &Profile,
        hooks: &Options,
        workspace: &Path,
        folder: &Path,
        words: &mut [OsString],
    ) -> Result<Self, Error> {
        let (user, private) = (env::home_dir().ok_or(Error::NoHome)?, folder.join("agent"));
        let moved = env::var_os(profile.moved_by).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let real = moved.clone().unwrap_or(user.join(profile.folder));
        let real = private_folder(&real).and(real.canonicalize().map_err(RuntimeError::io("open", &real)))?;
        if real.starts_with(workspace) {
            return Err(Error::InWorkspace("the folder of the agent's settings"));
        }
        let (shared, copy) = (private.join("shared"), private.join("settings"));
        let mut home = Self {
            private,
            shared,
            real,
            copy,
            mounts: Vec::new(),
            variables: Vec::new(),
            model_urls: Vec::new(),
        };
        home.show_program(words, workspace)?;
        let mut texts = home.copy_settings(profile, moved.is_none().then_some(&user), workspace)?;
        home.install_hooks(hooks)?;

        texts.extend(words.iter().map(|word| word.to_string_lossy().into_owned()));
        let keys = values_of("env_key", r"\w+", &texts);
        for (name, value) in env::vars_os() {
            let own = name.to_string_lossy();
            if AUTHORITIES.contains(&&*own) && Path::new(&value).is_absolute() && Path::new(&value).is_file()
            {
                home.show(Path::new(&value));
            } else if !profile.variables.iter().any(|start| own.starts_with(start))
                && !keys.contains(&own.to_string())
            {
                continue;
            }
            texts.push(format!("{own}={}", value.display()));
            home.variables.push((name, value));
        }
        home.variables.push((profile.moved_by.into(), home.real.clone().into()));
        home.variables.extend(OWN_VARIABLES.map(|(name, value)| (name.into(), value.into())));
        home.model_urls = values_of("base_url", r#"https?://[^\s"'\\,}]+"#, &texts);
        Ok(home)
    }

    /// A folder that the sandbox does not see.
    pub(super) fn private(&self) -> &Path {
        &self.private
    }

    /// The folder in which the sandbox looks for the [`SOCKET`].
    pub(super) fn shared(&self) -> &Path {
        &self.shared
    }

    pub(super) fn login(&self, profile: &Profile) -> Login {
        Login::new(self.real.join(profile.login), self.copy.join(profile.login), profile.login_host)
    }

    /// If this fails, or is never reached, the copies go with the transaction's folder.
    pub(super) fn clear(&self) {
        _ = discard(&self.private);
    }

    /// A program that npm installed needs the packages beside it, and any other the files that share its name.
    fn show_program(&mut self, words: &mut [OsString], workspace: &Path) -> Result<(), Error> {
        let Some(word) = words.first_mut() else { return Ok(()) };
        let is_path = Path::new(word).components().count() > 1;
        let search = if is_path { ".".into() } else { env::var_os("PATH").unwrap_or_default() };
        let mut found = env::split_paths(&search).filter_map(|folder| folder.join(&word).canonicalize().ok());
        let program = found.find(|path| path.is_file()).ok_or_else(|| Error::NoProgram(word.clone()))?;
        let (folder, name) = (program.parent().unwrap_or(&program), program.file_name().unwrap_or_default());
        let parts = match program.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            Some(packages) => vec![packages.to_owned()],
            None => {
                let beside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                let is_part =
                    |own: &std::ffi::OsStr| own.as_encoded_bytes().starts_with(name.as_encoded_bytes());
                beside
                    .filter(|path| {
                        path.file_name().is_some_and(is_part) && !path.is_symlink() && path.is_file()
                    })
                    .collect()
            }
        };
        parts
            .iter()
            .filter(|part| !part.starts_with(workspace) && !workspace.starts_with(part))
            .for_each(|part| self.show(part));
        *word = program.into();
        Ok(())
    }

    /// Gives the texts of the files. Transcripts last, but apart from the real ones, which an agent outside would trust.
    fn copy_settings(
        &mut self,
        profile: &Profile,
        user: Option<&PathBuf>,
        workspace: &Path,
    ) -> Result<Vec<String>, Error> {
        let project = format!("{:.16}", digest(workspace.as_os_str().as_encoded_bytes()));
        let transcripts = self.real.join("tidegate").join(project);
        [&self.copy, &transcripts].into_iter().try_for_each(|folder| private_folder(folder))?;
        // First, since the program may be installed in the real folder.
        self.mounts
            .insert(0, Mount { source: self.copy.clone(), place: self.real.clone(), is_writable: true });
        self.mounts.push(Mount {
            source: transcripts,
            place: self.real.join(profile.transcripts),
            is_writable: true,
        });
        let shown = Vec::from_iter(profile.shown.iter().map(|name| self.real.join(name)));
        shown.iter().filter(|folder| folder.is_dir()).for_each(|folder| self.show(folder));
        let mut texts = Vec::new();
        for name in profile.copied.iter().chain([&profile.login]) {
            let in_home = user.filter(|_| name.starts_with(profile.folder));
            let file = in_home.unwrap_or(&self.real).join(name);
            match fs::read(&file) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                bytes => {
                    let bytes = bytes.map_err(RuntimeError::io("read", &file))?;
                    write(&self.copy.join(name), &bytes, 0o600)?;
                    texts.push(String::from_utf8_lossy(&bytes).into_owned());
                }
            }
        }
        Ok(texts)
    }

    /// They are managed settings, which nothing in the sandbox can change or override.
    fn install_hooks(&mut self, hooks: &Options) -> Result<(), Error> {
        write(&self.shared.join("hook"), HELPER, 0o500)?;
        self.mounts.push(Mount { source: self.shared.clone(), place: SHARED.into(), is_writable: false });
        let (place, files) = managed_settings(hooks, &format!("{SHARED}/hook relay {SHARED}/{SOCKET}"))?;
        let source = self.private.join("managed");
        for (path, bytes) in &files {
            write(&source.join(path.strip_prefix(&place).unwrap_or(path)), bytes, 0o400)?;
        }
        self.mounts.push(Mount { source, place, is_writable: false });
        Ok(())
    }

    fn show(&mut self, path: &Path) {
        self.mounts.push(Mount { source: path.to_owned(), place: path.to_owned(), is_writable: false });
    }
}

fn write(file: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    file.parent().map(private_folder).transpose()?;
    let written =
        fs::write(file, bytes).and_then(|()| fs::set_permissions(file, fs::Permissions::from_mode(mode)));
    Ok(written.map_err(RuntimeError::io("write", file))?)
}

/// The values of this form that any of the texts gives to a name that ends so, in JSON, in TOML or as a variable.
fn values_of(name: &str, form: &str, texts: &[String]) -> Vec<String> {
    let Ok(setting) = Regex::new(&format!(r#"(?i){name}["']?\s*[:=]\s*["']?({form})"#)) else {
        return Vec::new();
    };
    texts.iter().flat_map(|text| setting.captures_iter(text)).map(|found| found[1].to_owned()).collect()
}
