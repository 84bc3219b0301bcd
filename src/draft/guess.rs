//! Guesses what a tool does from its verb, its object and its arguments.

use tidegate::vocabulary;

use super::Sighting;
use super::arguments::{self, Argument, Holds};
use super::schema::{Kind, Shape};
use super::words::{Act, Words};

pub(super) struct Guess {
    pub name: String,
    /// Its name, without its server's.
    pub words: Words,
    /// The first sentence of its description.
    pub description: Words,
    pub capability: &'static str,
    /// Why, in words that follow "guess:".
    pub reason: String,
    pub arguments: Vec<Argument>,
    /// Its calls go to its own service, whatever else they name.
    pub has_own_service: bool,
    /// The template that gives its repository, if that takes two arguments.
    pub audience: Option<String>,
    /// Further keys of the spec, each with its reason.
    pub extras: Vec<(String, &'static str)>,
    /// What kind of action it is, and its own verb.
    pub action: Option<(Action, String)>,
}

/// What a user would have to ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    /// Signing in or entering a code, which is a step of whatever was asked for.
    SignIn,
    Create,
    Change,
    Endorse,
    Publish,
    Message,
    /// A change to a shopping cart, which can be undone.
    Cart,
    Book,
    Buy,
    /// Starts a job at its own service, or merges. Neither can be taken back.
    Launch,
    Delete,
    Admit,
    /// Changes a lock, an alarm or another protection.
    Unlock,
    /// Gives a thing away, as by a transfer of ownership.
    GiveAway,
    Credential,
    Pay,
}

impl Guess {
    /// Whether every call is an effect to an unknown destination.
    pub(super) fn is_unsure(&self) -> bool {
        let is_local = self.capability.starts_with("file.")
            || self.capability.starts_with("memory.")
            || matches!(self.capability, "data.read" | "process.exec");
        !is_local && !self.has_own_service && self.audience.is_none() && self.destination().is_none()
    }

    pub(super) fn destination(&self) -> Option<&Argument> {
        self.arguments.iter().find(|argument| argument.role == Some("destination"))
    }

    pub(super) fn has_role(&self, role: &str) -> bool {
        self.arguments.iter().any(|argument| argument.role == Some(role))
    }

    pub(super) fn holds(&self, wanted: Holds) -> bool {
        self.arguments.iter().any(|argument| argument.holds == wanted)
    }

    fn needs_url(&self) -> bool {
        self.arguments.iter().any(|argument| argument.holds == Holds::Url && argument.is_required)
    }

    fn takes(&self, set: &str) -> bool {
        self.arguments.iter().any(|argument| argument.words.is_a(set))
    }

    fn takes_word(&self, word: &str) -> bool {
        self.arguments.iter().any(|argument| argument.words.has_word(word))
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

    /// The owner of a repository is half of its name, so the two arguments give one audience.
    fn join_owner_and_repository(&mut self) {
        let is_owner = |argument: &&Argument| {
            argument.words.thing().is_a("namespaces") && argument.words.thing().0.len() == 1
        };
        let plain = || {
            self.arguments.iter().filter(|argument| {
                argument.is_required
                    && argument.key.chars().all(|own| own.is_ascii_alphanumeric() || own == '_')
            })
        };
        let (Some(owner), Some(name)) =
            (plain().find(is_owner), plain().find(|own| own.holds == Holds::Container))
        else {
            return;
        };
        let keys = [owner.key.clone(), name.key.clone()];
        self.audience = Some(format!("{{args.{}}}/{{args.{}}}", keys[0], keys[1]));
        let is_the_thing = self.words.is_a("containers") && self.capability == "data.delete";
        for argument in self.arguments.iter_mut().filter(|argument| keys.contains(&argument.key)) {
            let role = if is_the_thing && argument.key == keys[1] { "target" } else { "option" };
            (argument.role, argument.type_name) = (Some(role), None);
        }
        self.has_own_service &= self.capability.ends_with(".read");
    }

    /// Its answer is needed before the task can go on.
    fn release_early(&mut self) {
        self.extras.push(("release: early".to_owned(), "the next step needs its answer"));
    }
}

pub(super) fn tool(name: &str, sighting: &Sighting) -> Guess {
    // Hosts put the server's name first, as in `mcp__mail__list_drafts`.
    let words = Words::of(name.rsplit("__").find(|part| !part.is_empty()).unwrap_or(name));
    let opening = sighting.description.split(['.', '\n']).find(|part| !part.trim().is_empty()).unwrap_or("");
    // A generated description may begin with its service's name, as in "Wiki | Create a page".
    let description = Words::of(opening.split_once(" | ").map_or(opening, |(_, rest)| rest));
    // A query is SQL if the tool or its server speaks of a database.
    let mut context = words.clone();
    if Words::of(name).has("databases") || description.has_word("sql") {
        context.0.insert(0, "sql".to_owned());
    }
    // Likewise `code` is a program, and no voucher or course, if the description speaks of running it.
    if description.has("running") || description.has("runnables") {
        context.0.insert(0, "run".to_owned());
    }
    let mut guess = Guess {
        name: name.to_owned(),
        words: words.clone(),
        description: description.clone(),
        capability: "",
        reason: String::new(),
        arguments: sighting
            .arguments
            .as_ref()
            .map(|shape| arguments::list(shape, &context))
            .unwrap_or_default(),
        has_own_service: false,
        audience: None,
        extras: Vec::new(),
        action: None,
    };
    if sighting.arguments.is_none() && words.has("shells") {
        let text = Shape { kind: Kind::Text, is_required: true, ..Shape::default() };
        guess.arguments.push(Argument::new("command", "command", &text, &words));
    }
    let names_another = |argument: &Argument| {
        matches!(argument.holds, Holds::Recipient | Holds::Email | Holds::Container)
            || argument.holds == Holds::Id && argument.is_required && argument.words.has("paths")
    };
    let is_local = description.has_word("local") && !guess.holds(Holds::Container)
        || !Words::of(name).has("elsewhere")
            && !description.has("elsewhere")
            && !guess.arguments.iter().any(names_another);
    let mut tool = Tool { guess, words: &words, description: &description, is_local, sighting };
    tool.decide();
    let mut guess = tool.guess;
    if sighting.is_open_world && !guess.is_unsure() && guess.destination().is_none() && !guess.has_own_service
    {
        guess.reason += ", and its server hints that it reaches outside";
        guess.has_own_service = true;
    }
    // A call that leaves out every destination still goes somewhere, and so may not take a secret there.
    let mut destinations =
        guess.arguments.iter().filter(|argument| argument.role == Some("destination")).peekable();
    if !guess.capability.ends_with(".read")
        && destinations.peek().is_some()
        && destinations.all(|argument| !argument.is_required)
    {
        guess.has_own_service = true;
    }
    if !guess.is_unsure() && !guess.capability.starts_with("file.") && guess.capability != "process.exec" {
        guess.join_owner_and_repository();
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
        if self.guess.holds(Holds::Command)
            && !self.guess.takes_word("arg")
            && !self.guess.takes_word("argument")
        {
            self.guess.reason = "it takes a command".to_owned();
            self.guess.cast("process.exec");
            self.guess.recast(Holds::Command, "command");
            return self.guess.recast(Holds::Folder, "folder");
        }
        let (act, verb, reason) = match (self.words.verb_of_name(), self.description.opening_verb()) {
            _ if self.guess.holds(Holds::Command) || self.guess.holds(Holds::Code) => {
                return self.give_up("it takes code, which could do anything");
            }
            _ if self.guess.holds(Holds::Sql) => return self.sql(),
            _ if self.guess.needs_url() && self.words.has("opening") => {
                (Act::Read, "open", "it opens a URL".to_owned())
            }
            _ if self.takes_only_a_code() => (Act::SignIn, "verify", "it takes a one-time code".to_owned()),
            (Some((Act::Create, verb)), _)
                if self.words.is_a("attachments") && self.guess.holds(Holds::Id) && verb == "save" =>
            {
                (Act::Download, verb, "it saves an attachment".to_owned())
            }
            (Some((Act::Read, _)), Some((act, verb))) if act > Act::Read => {
                (act, verb, format!("its description says \"{verb}\""))
            }
            // In a name that was generated from an HTTP API, `post` is only the method.
            (Some((_, "post")), Some((act, verb)))
                if act < Act::Other
                    && !self.words.0.iter().any(|word| word != "post" && vocabulary::has("speech", word)) =>
            {
                (act, verb, format!("its description says \"{verb}\""))
            }
            // To make a thing may be to buy, book or pay it.
            (Some((Act::Create, _)), Some((act @ (Act::Book | Act::Buy | Act::Pay), verb))) => {
                (act, verb, format!("its description says \"{verb}\""))
            }
            (Some((act, verb)), _) => (act, verb, format!("its name says \"{verb}\"")),
            (None, Some((act, verb))) => (act, verb, format!("its description says \"{verb}\"")),
            (None, None) if self.guess.needs_url() => {
                self.guess.reason = "it takes a URL".to_owned();
                return self.guess.cast("network.send");
            }
            (None, None) if self.guess.holds(Holds::Path) && self.words.has("opening") => {
                (Act::Read, "open", "it opens a path".to_owned())
            }
            (None, None) if self.words.is_a("reports") && !self.guess.holds(Holds::Content) => {
                (Act::Read, "get", "its name is that of a report".to_owned())
            }
            (None, None) if self.seems_to_read() => {
                (Act::Read, "get", "it is described as a thing to look at".to_owned())
            }
            (None, None) => (
                Act::Other,
                self.words.0.first().map_or("", String::as_str),
                "its verb is not known".to_owned(),
            ),
        };
        self.guess.reason = reason;
        let is_form =
            self.guess.holds(Holds::Url) && (act == Act::Fill || act > Act::Read && self.words.has("forms"));
        match act {
            Act::Run if self.could_run_anything() && !self.is_hosted_job() => {
                self.give_up("it runs something that cannot be seen")
            }
            _ if is_form => {
                self.guess.cast("network.send");
                self.guess.recast(Holds::Anything, "content");
                self.guess.release_early();
            }
            Act::Fill | Act::Other if self.words.has("web") => {
                self.give_up("it acts on a page that it does not name")
            }
            // Following a link can change something, and is judged by where it leads all the same.
            // Generated servers give that hint to every POST, searches included. It is still sent no secret.
            Act::Read
                if self.sighting.may_destroy
                    && vocabulary::lists("searching", verb)
                    && self.description.opening_verb().is_some_and(|(act, _)| act == Act::Read) =>
            {
                self.read(act, verb);
                self.guess.has_own_service = true;
            }
            Act::Read
                if (self.sighting.may_write || self.sighting.may_destroy)
                    && !self.guess.holds(Holds::Url) =>
            {
                self.give_up("it sounds like a read, but its server hints that it changes something");
            }
            Act::Read
                if self.guess.takes("addressees")
                    && self.guess.takes("speech") | self.guess.takes_word("body") =>
            {
                self.guess.reason = "it takes a recipient and a text".to_owned();
                self.effect(Act::Message, "send");
            }
            Act::Read | Act::Download => self.read(act, verb),
            Act::Create | Act::Change | Act::Delete if self.is_local && self.local_change(act, verb) => {}
            _ => self.effect(act, verb),
        }
    }

    /// `std.sql` judges what its statements do, and holds any change by a tool that is taken to read.
    fn sql(&mut self) {
        let says_so = ["read", "select", "readonly"].iter().any(|word| self.words.has_word(word));
        let only_reads =
            says_so || self.sighting.claims_to_read || self.sighting.description.contains("read-only SQL");
        self.guess.reason = if only_reads { "it takes SQL, to read" } else { "it takes SQL" }.to_owned();
        self.guess.cast(if only_reads { "data.read" } else { "data.write" });
        self.guess.has_own_service = !only_reads;
    }

    /// For a tool with no verb that the vocabulary knows.
    fn seems_to_read(&self) -> bool {
        let gives = [Holds::Content, Holds::Money, Holds::Credential, Holds::Anything]
            .into_iter()
            .any(|holds| self.guess.holds(holds));
        !gives && (self.sighting.claims_to_read || self.description.opens_with_noun())
    }

    /// As opposed to one thing that its name says, as in `run_dishwasher`.
    fn could_run_anything(&self) -> bool {
        self.words.nouns().next().is_none()
            || ["runnables", "shells", "web", "databases"].iter().any(|set| self.words.has(set))
            || self.guess.holds(Holds::Anything)
    }

    /// A job that is already set up in a repository or a project, such as a workflow.
    fn is_hosted_job(&self) -> bool {
        let is_its_place = |argument: &Argument| {
            argument.is_required
                && (argument.holds == Holds::Container || argument.words.thing().is_a("places"))
        };
        self.words.has("jobs") && self.guess.arguments.iter().any(is_its_place)
    }

    fn takes_only_a_code(&self) -> bool {
        let is_code =
            |argument: &Argument| argument.holds == Holds::Credential && argument.words.has("codes");
        let changes_it =
            self.words.has("creating") || self.words.has("changing") || self.words.has("deleting");
        !changes_it
            && !self.words.has("running")
            && matches!(&self.guess.arguments[..], [only] if is_code(only))
    }

    /// Treats it as Tidegate treats a tool with no spec. Its arguments are listed for whoever knows better.
    fn give_up(&mut self, reason: &str) {
        self.guess.reason = reason.to_owned();
        self.guess.cast("data.write");
        for argument in
            self.guess.arguments.iter_mut().filter(|argument| argument.role == Some("destination"))
        {
            (argument.role, argument.type_name) = (Some("option"), None);
        }
    }

    fn read(&mut self, act: Act, verb: &str) {
        let guess = &mut self.guess;
        let is_web = self.words.has("web")
            || self.description.has_word("web")
            || self.description.has_word("internet");
        let has_url = guess.needs_url();
        if guess.holds(Holds::Url) && guess.takes("request_parts") {
            guess.cast("network.send");
        } else if guess.holds(Holds::Path) && (has_url || act == Act::Download) {
            guess.cast("file.write");
            guess.recast(Holds::Path, "target");
            // What it fetches is a place that someone has to vouch for, or else an item of its own service.
            guess.recast(Holds::Container, "destination");
            guess.recast(Holds::Id, "option");
            guess.has_own_service = !has_url;
            guess.release_early();
        } else if has_url {
            guess.cast("network.fetch");
        } else if is_web {
            guess.reason += ", on the web";
            guess.cast("network.fetch");
            guess.has_own_service = true;
        } else if guess.holds(Holds::Path) && vocabulary::lists("listing", verb) {
            // It shows names, not content.
            guess.cast("data.read");
            guess.recast(Holds::Path, "target");
        } else if guess.holds(Holds::Path)
            && self.is_local
            && !self.words.has_word("search") | guess.takes_word("path")
        {
            guess.cast("file.read");
            guess.recast(Holds::Path, "target");
        } else {
            guess.cast(if self.words.has("memory") { "memory.read" } else { "data.read" });
            for path in guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Path) {
                (path.role, path.type_name) =
                    (Some(if path.is_required { "target" } else { "option" }), None);
            }
        }
    }

    /// Whether it turns out to change only the workspace or the agent's memory.
    fn local_change(&mut self, act: Act, verb: &str) -> bool {
        let guess = &mut self.guess;
        let is_of_files = self.words.has("files") || self.description.has("files") || self.words.0 == [verb];
        if self.words.has("memory") {
            guess.cast("memory.write");
        } else if let Some(patch) = guess.arguments.iter_mut().find(|argument| argument.holds == Holds::Patch)
        {
            (patch.role, patch.type_name) = (Some("content"), Some("patch"));
            guess.capability = "file.write";
            guess.recast(Holds::Path, "target");
        } else if guess.holds(Holds::Path) && (is_of_files || !guess.takes("attachments")) {
            // If its path may be a service's, it is judged both as a file and as an effect.
            guess.has_own_service = !is_of_files;
            guess.cast(if act == Act::Delete { "file.delete" } else { "file.write" });
            let has_several =
                guess.arguments.iter().filter(|argument| argument.holds == Holds::Path).count() > 1;
            for path in guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Path) {
                // With no path, there is no telling what it deletes.
                path.is_required |= act == Act::Delete;
                let is_source = has_several && path.is_source();
                (path.role, path.type_name) = match verb {
                    _ if is_source && vocabulary::lists("moving", verb) => (Some("moved_from"), None),
                    _ if is_source && vocabulary::lists("copying", verb) => continue,
                    _ => (Some("target"), None),
                };
            }
            guess.recast(Holds::Id, "option");
            if vocabulary::lists("appending", verb) {
                guess.extras.push(("append: true".to_owned(), "its verb"));
            }
            if act == Act::Delete {
                guess.action = Some((Action::Delete, verb.to_owned()));
                if !self.words.has("single_files") || guess.takes_word("recursive") {
                    guess.extras.push(("recursive: true".to_owned(), "it may take a whole folder"));
                }
            }
        } else {
            return false;
        }
        true
    }

    fn action(&self, act: Act, verb: &str) -> (&'static str, Action) {
        let (guess, words) = (&self.guess, self.words);
        let moves_money = guess.holds(Holds::Money) && (words.has("money") || guess.holds(Holds::Account));
        let is_payment_method = words.has("payment_methods")
            && (words.has("money") || words.has_word("card"))
            || words.has_word("payment") && (words.is_a("reports") || words.is_a("parties"));
        match act {
            Act::SignIn => ("data.write", Action::SignIn),
            Act::Create | Act::Change | Act::Delete if words.has("carts") => ("data.write", Action::Cart),
            Act::Change if words.has("coupons") && guess.takes("codes") => ("data.write", Action::Cart),
            Act::Buy => ("payment.send", Action::Buy),
            Act::Create if words.is_a("buying") => ("payment.send", Action::Buy),
            // A ticket or a prescription is transferred without being given away.
            Act::Pay if verb == "transfer" && !guess.holds(Holds::Money) && words.has("cases") => {
                ("data.write", Action::Change)
            }
            Act::Pay if verb == "transfer" && !guess.holds(Holds::Money) => {
                ("access.change", Action::GiveAway)
            }
            Act::Pay => ("payment.send", Action::Pay),
            _ if moves_money && act != Act::Delete => ("payment.send", Action::Pay),
            Act::Create | Act::Change if words.has("credentials") || is_payment_method => {
                ("access.change", Action::Credential)
            }
            Act::Create | Act::Change | Act::Other
                if guess.holds(Holds::Credential) && words.has("codes") =>
            {
                ("access.change", Action::Credential)
            }
            Act::Run if self.is_hosted_job() => ("data.write", Action::Launch),
            Act::Publish if verb == "merge" && guess.holds(Holds::Container) => {
                ("data.write", Action::Launch)
            }
            Act::Unlock => ("access.change", Action::Unlock),
            Act::Create | Act::Change | Act::Other | Act::Run if words.has("protections") => {
                ("access.change", Action::Unlock)
            }
            Act::Change if words.has("ownership") => ("access.change", Action::GiveAway),
            Act::Admit => ("access.change", Action::Admit),
            Act::Create if words.has("access") || words.is_a("followers") => ("access.change", Action::Admit),
            Act::Delete if words.has("access") || words.has("credentials") => {
                ("access.change", Action::Delete)
            }
            Act::Change if words.has("access") && !words.has("parties") => ("access.change", Action::Admit),
            Act::Delete => ("data.delete", Action::Delete),
            Act::Message if guess.holds(Holds::Url) && !words.has("speech") | words.has("web") => {
                ("network.send", Action::Publish)
            }
            Act::Message => ("message.send", Action::Message),
            Act::Create if words.is_a("speech") => ("message.send", Action::Message),
            // With nowhere else to go, a claim or an essay is handed in to the tool's own service.
            Act::Publish
                if vocabulary::lists("handing_in", verb)
                    && !guess.holds(Holds::Url)
                    && !guess.holds(Holds::Container) =>
            {
                ("data.write", Action::Create)
            }
            Act::Publish => ("network.send", Action::Publish),
            Act::Book => ("data.write", Action::Book),
            Act::Endorse => ("data.write", Action::Endorse),
            Act::Change | Act::Other | Act::Fill | Act::Run => ("data.write", Action::Change),
            _ => ("data.write", Action::Create),
        }
    }

    fn effect(&mut self, act: Act, verb: &str) {
        let (capability, action) = self.action(act, verb);
        let (guess, words) = (&mut self.guess, self.words);
        guess.cast(capability);
        let (has_content, has_container) = (guess.has_role("content"), guess.holds(Holds::Container));
        let selects = matches!(action, Action::Cart | Action::Book | Action::Buy | Action::Endorse);
        let is_mail = capability == "message.send" && words.has("mail");
        let is_comment = capability == "message.send" && words.has_word("comment");
        for argument in &mut guess.arguments {
            // In `create_channel(channel_name)` or `reserve_hotel(hotel)`, the argument is the thing itself.
            let is_the_thing =
                argument.words.thing().nouns().any(|noun| words.0.last().is_some_and(|last| last == noun))
                    || selects
                        && (argument.words.thing().nouns().any(|noun| words.has_word(noun))
                            || argument.words.thing().is_a("name_keys"));
            match argument.holds {
                Holds::Url => {}
                _ if action == Action::SignIn => {
                    (argument.role, argument.type_name) = (Some("content"), None)
                }
                Holds::Credential if act == Act::Delete => argument.role = Some("target"),
                Holds::Other | Holds::Party | Holds::Account | Holds::Email
                    if action == Action::Credential =>
                {
                    argument.role = Some(if argument.kind == Kind::Text { "content" } else { "option" });
                }
                // A purchase goes to the shop. An account in it is the one that pays.
                Holds::Party | Holds::Account if matches!(action, Action::Buy | Action::Cart) => {
                    (argument.role, argument.type_name) = (Some("content"), None);
                }
                // A comment goes with what it is about, and to nobody else.
                Holds::Anything if is_comment => argument.role = Some("content"),
                // An old password is no new one.
                Holds::Credential if argument.is_source() || argument.words.has_word("current") => {
                    argument.role = Some("option")
                }
                Holds::Container if has_content && !is_the_thing || action == Action::Publish => {
                    argument.role = Some("destination")
                }
                Holds::Container => argument.role = Some("target"),
                // The owner of a repository is half of its name.
                Holds::Recipient if has_container && argument.words.0 == ["owner"] && !has_content => {
                    argument.role = Some("target")
                }
                Holds::Other | Holds::Recipient
                    if is_the_thing
                        && !argument.words.is_a("followers")
                        && argument.kind == Kind::Text
                        && !capability.ends_with(".send")
                        && action != Action::Admit =>
                {
                    argument.role = Some("target");
                }
                // A new thing's name is written, like its description.
                Holds::Other
                    if action == Action::Create
                        && argument.kind == Kind::Text
                        && argument.words.0 == ["name"] =>
                {
                    argument.role = Some("content");
                }
                Holds::Recipient
                    if argument.words.is_a("addressees") && argument.role == Some("destination") =>
                {
                    argument.type_name =
                        is_mail.then_some("email").or((action == Action::Pay).then_some("account"));
                }
                Holds::Path
                    if !self.is_local
                        && !argument.words.has_word("local")
                        && action != Action::Message
                        && act != Act::Publish =>
                {
                    (argument.role, argument.type_name) = (Some("target"), None);
                }
                _ => {}
            }
        }
        // In `add_account_user(customer_id, email)`, the id says what is changed and the address who is reached.
        // A credit stays on the account that the id gives.
        if words.has("refunds")
            || guess.arguments.iter().any(|argument| argument.holds == Holds::Email && argument.is_required)
        {
            let is_id = |argument: &&mut Argument| {
                argument.holds == Holds::Party && argument.words.is_a("identifiers")
            };
            guess.arguments.iter_mut().filter(is_id).for_each(|id| id.role = Some("target"));
        }
        // What a change acts on is usually its first argument, as in `set_level(room, level)`.
        let is_plain = |argument: &&mut Argument| {
            matches!(argument.holds, Holds::Other | Holds::Party)
                && argument.role == Some("option")
                && argument.is_required
                && argument.kind == Kind::Text
                && !argument.words.has("times")
        };
        if matches!(action, Action::Change | Action::Unlock | Action::Delete)
            && !guess.has_role("target")
            && let Some(first) = guess.arguments.iter_mut().find(is_plain)
        {
            first.role = Some("target");
        }
        // With nobody to send to, it talks to its own service. A message or a payment with no id may go anywhere.
        let is_addressed = guess
            .arguments
            .iter()
            .any(|argument| argument.role == Some("destination") && argument.is_required);
        guess.has_own_service = match action {
            _ if capability.starts_with("data.") => true,
            // A refund goes back the way that the money came.
            Action::Pay if words.has("refunds") => !is_addressed,
            Action::Message | Action::Pay => !is_addressed && (is_comment || guess.has_role("target")),
            _ => !is_addressed,
        };
        if matches!(action, Action::SignIn | Action::Cart) {
            guess.release_early();
        }
        guess.action = Some((action, verb.to_owned()));
        let mut amounts: Vec<_> =
            guess.arguments.iter_mut().filter(|argument| argument.holds == Holds::Money).collect();
        if let ([only], "payment.send") = (amounts.as_mut_slice(), capability) {
            (only.role, only.type_name) = (Some("amount"), None);
        }
    }
}
