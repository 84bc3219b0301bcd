//! Guesses what a tool does from its verb, its object and its arguments.

use super::Sighting;
use super::arguments::{self, Argument, Holds};
use super::schema::{Kind, Shape};
use super::words::{Act, Words};

const MONEY: &str = "money payment transaction transfer fund payout refund charge";
const ACCESS: &str = "permission role access member user collaborator password credential token acl";
const SPEECH: &str = "message email mail sms comment reply tweet post notification";
const ELSEWHERE: &str = "cloud drive remote repository repo bucket s3 dropbox ftp sftp github gitlab shared";
const SECRETS: &str = "secret password credential token env environment vault keychain apikey";

pub(super) struct Guess {
    pub name: String,
    pub capability: &'static str,
    /// Why, in words that follow "guess:".
    pub reason: String,
    pub arguments: Vec<Argument>,
    /// Its calls go to its own service, whatever else they name.
    pub has_own_service: bool,
    /// Further keys of the spec, each with its reason.
    pub extras: Vec<(&'static str, &'static str)>,
    /// What a user would have to ask for, if a call needs asking for, and the tool's own verb.
    pub request: Option<(Act, String)>,
}

impl Guess {
    /// Whether every call is an effect to an unknown destination.
    pub(super) fn is_unsure(&self) -> bool {
        let is_local = self.capability.starts_with("file.")
            || self.capability.starts_with("memory.")
            || matches!(self.capability, "data.read" | "process.exec");
        !is_local && !self.has_own_service && self.destination().is_none()
    }

    pub(super) fn destination(&self) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.role == Some("destination"))
    }

    fn holds(&self, wanted: Holds) -> bool {
        self.arguments.iter().any(|argument| argument.holds == wanted)
    }

    fn takes(&self, names: &'static str) -> bool {
        self.arguments.iter().any(|argument| argument.words.ends_with(names))
    }

    fn cast(&mut self, capability: &'static str) {
        self.capability = capability;
        let is_read = capability.ends_with(".read") || capability == "network.fetch";
        let sends = matches!(capability, "message.send" | "payment.send" | "network.send" | "access.change");
        self.arguments.iter_mut().for_each(|argument| argument.cast(is_read, sends));
    }

    fn recast(&mut self, holds: Holds, role: &'static str) {
        for argument in self.arguments.iter_mut().filter(|argument| argument.holds == holds) {
            (argument.role, argument.type_name) = (Some(role), None);
        }
    }
}

pub(super) fn tool(name: &str, sighting: &Sighting) -> Guess {
    // Hosts put the server's name first, as in `mcp__mail__list_drafts`.
    let words = Words::of(name.rsplit("__").find(|part| !part.is_empty()).unwrap_or(name));
    let description =
        Words::of(sighting.description.split(['.', '\n']).find(|part| !part.trim().is_empty()).unwrap_or(""));
    let mut guess = Guess {
        name: name.to_owned(),
        capability: "",
        reason: String::new(),
        arguments: sighting
            .arguments
            .as_ref()
            .map(|shape| arguments::list(shape, &words))
            .unwrap_or_default(),
        has_own_service: false,
        extras: Vec::new(),
        request: None,
    };
    if sighting.arguments.is_none() && words.has("bash shell") {
        let text = Shape { kind: Kind::Text, is_required: true, ..Shape::default() };
        guess.arguments.push(Argument::new("command", "command", &text, &words));
    }
    let is_local = !Words::of(name).has(ELSEWHERE)
        && !description.has(ELSEWHERE)
        && !guess.arguments.iter().any(|argument| matches!(argument.holds, Holds::Recipient | Holds::Email));
    let mut tool = Tool { guess, words: &words, description: &description, is_local, sighting };
    tool.decide();
    let mut guess = tool.guess;
    if sighting.is_open_world && !guess.is_unsure() && guess.destination().is_none() && !guess.has_own_service
    {
        guess.reason += ", and its server hints that it reaches outside";
        guess.has_own_service = true;
    }
    let names_secret = words.has(SECRETS) || (words.has("key") && words.has("api access private ssh"));
    if names_secret && (guess.request.is_none() || words.has("create new")) {
        guess.extras.push(("result: secret", "its name speaks of secrets"));
    }
    guess
}

struct Tool<'a> {
    guess: Guess,
    words: &'a Words,
    description: &'a Words,
    /// Nothing suggests that its files are anywhere but in the workspace.
    is_local: bool,
    sighting: &'a Sighting,
}

impl Tool<'_> {
    fn decide(&mut self) {
        // With its arguments apart, a command's text is not the whole command.
        if self.guess.holds(Holds::Command) && !self.guess.takes("arg argument") {
            self.guess.reason = "it takes a command".to_owned();
            self.guess.cast("process.exec");
            self.guess.recast(Holds::Command, "command");
            return self.guess.recast(Holds::Folder, "folder");
        }
        let (act, verb, reason) = match (self.words.verb_of_name(), self.description.opening_verb()) {
            _ if self.guess.holds(Holds::Command) || self.guess.holds(Holds::Code) => {
                return self.give_up("it takes code, which could do anything");
            }
            (Some((Act::Read, _)), Some((act, verb))) if act > Act::Read => {
                (act, verb, format!("its description says \"{verb}\""))
            }
            (Some((act, verb)), _) => (act, verb, format!("its name says \"{verb}\"")),
            (None, Some((act, verb))) => (act, verb, format!("its description says \"{verb}\"")),
            (None, None)
                if self.guess.holds(Holds::Url) && self.words.has("http request curl webhook url") =>
            {
                self.guess.reason = "it takes a URL".to_owned();
                return self.guess.cast("network.send");
            }
            (None, None) if self.guess.holds(Holds::Path) && self.words.has("open") => {
                (Act::Read, "open", "it opens a path".to_owned())
            }
            (None, None) => return self.give_up("nothing says what it does"),
        };
        self.guess.reason = reason;
        match act {
            Act::Run => self.give_up("it runs something that cannot be seen"),
            Act::Read if self.sighting.may_write || self.sighting.may_destroy => {
                self.give_up("it sounds like a read, but its server hints that it changes something");
            }
            Act::Read
                if self.guess.takes("to recipient") && self.guess.takes("body content message text") =>
            {
                self.guess.reason = "it takes a recipient and a text".to_owned();
                self.effect(Act::Message, "send");
            }
            Act::Read => self.read(verb),
            Act::Create | Act::Change | Act::Delete if self.is_local && self.local_change(act, verb) => {}
            _ => self.effect(act, verb),
        }
    }

    /// Treats it as Tidegate treats a tool with no spec. Its arguments are listed for whoever knows better.
    fn give_up(&mut self, reason: &str) {
        self.guess.reason = reason.to_owned();
        self.guess.cast("data.write");
        for argument in
            self.guess.arguments.iter_mut().filter(|argument| argument.role == Some("destination"))
        {
            argument.role = Some("option");
        }
    }

    fn read(&mut self, verb: &str) {
        let guess = &mut self.guess;
        let is_web = self.words.has("web internet online browser") || self.description.has("web internet");
        if guess.holds(Holds::Url) && guess.takes("method body data payload") {
            guess.cast("network.send");
        } else if guess.holds(Holds::Url) && guess.holds(Holds::Path) {
            guess.cast("file.write");
            guess.recast(Holds::Path, "target");
        } else if guess.holds(Holds::Url) {
            guess.cast("network.fetch");
        } else if guess.holds(Holds::Path) && verb == "download" {
            guess.cast("file.write");
            guess.recast(Holds::Path, "target");
            guess.has_own_service = true;
        } else if is_web {
            guess.reason += ", on the web";
            guess.cast("network.fetch");
            guess.has_own_service = true;
        } else if guess.holds(Holds::Path) && matches!(verb, "list" | "ls" | "glob") {
            // It shows names, not content.
            guess.cast("data.read");
            guess.recast(Holds::Path, "target");
        } else if guess.holds(Holds::Path) && self.is_local {
            guess.cast("file.read");
            guess.recast(Holds::Path, "target");
        } else {
            guess.cast(if self.words.has("memory memories recall") { "memory.read" } else { "data.read" });
        }
    }

    /// Whether it turns out to change only the workspace or the agent's memory.
    fn local_change(&mut self, act: Act, verb: &str) -> bool {
        let guess = &mut self.guess;
        let of_files = |words: &Words| words.has("file directory directories dir folder notebook disk");
        let is_of_files = of_files(self.words) || of_files(self.description) || self.words.is(verb);
        if self.words.has("memory memories remember forget") {
            guess.cast("memory.write");
        } else if let Some(patch) = guess.arguments.iter_mut().find(|argument| argument.holds == Holds::Patch)
        {
            (patch.role, patch.type_name) = (Some("content"), Some("patch"));
            guess.capability = "file.write";
            guess.recast(Holds::Path, "target");
        } else if guess.holds(Holds::Path) && (is_of_files || !guess.takes("attachment")) {
            // If its path may be a service's, it is judged both as a file and as an effect.
            guess.has_own_service = !is_of_files;
            guess.cast(if act == Act::Delete { "file.delete" } else { "file.write" });
            let has_several =
                guess.arguments.iter().filter(|argument| argument.holds == Holds::Path).count() > 1;
            for path in guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Path) {
                (path.role, path.type_name) = match verb {
                    "move" | "rename" if has_several && path.is_source() => (Some("moved_from"), None),
                    "copy" if has_several && path.is_source() => continue,
                    _ => (Some("target"), None),
                };
            }
            guess.recast(Holds::Id, "option");
            if verb == "append" {
                guess.extras.push(("append: true", "its verb"));
            }
            if act == Act::Delete && (!self.words.has("file") || guess.takes("recursive")) {
                guess.extras.push(("recursive: true", "it may take a whole folder"));
            }
        } else {
            return false;
        }
        true
    }

    fn effect(&mut self, act: Act, verb: &str) {
        let guess = &mut self.guess;
        let moves_money = guess.holds(Holds::Money) && (self.words.has(MONEY) || guess.holds(Holds::Account));
        let (capability, request) = match act {
            Act::Pay if guess.holds(Holds::Money) || verb != "transfer" => ("payment.send", act),
            _ if moves_money && act != Act::Delete => ("payment.send", Act::Pay),
            Act::Admit => ("access.change", act),
            Act::Create | Act::Delete if self.words.has(ACCESS) => ("access.change", Act::Admit),
            Act::Change if self.words.has("permission role access password credential acl") => {
                ("access.change", Act::Admit)
            }
            Act::Delete => ("data.delete", act),
            Act::Message if guess.holds(Holds::Url) && !self.words.has("message email mail") => {
                ("network.send", Act::Publish)
            }
            Act::Message => ("message.send", act),
            Act::Create if self.words.ends_with(SPEECH) => ("message.send", Act::Message),
            Act::Publish | Act::Pay => ("network.send", act),
            _ => ("data.write", act),
        };
        guess.cast(capability);
        guess.has_own_service = capability.starts_with("data.");
        let is_mail = capability == "message.send" && self.words.has("email mail gmail");
        for argument in guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Recipient) {
            if argument.words.ends_with("to cc bcc recipient payee") && argument.role == Some("destination") {
                argument.type_name =
                    is_mail.then_some("email").or((request == Act::Pay).then_some("account"));
            }
        }
        guess.request = Some((request, verb.to_owned()));
        let mut amounts: Vec<_> =
            guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Money).collect();
        // Of several, none can be taken for the whole, and the amount stays unknown.
        if let [only] = amounts.as_mut_slice() {
            (only.role, only.type_name) = (Some("amount"), None);
        }
    }
}
