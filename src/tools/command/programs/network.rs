//! Programs whose purpose is to reach another machine. Each records a contact, known or not, so that
//! no `assume offline` can hide it.

use super::super::options::Options;
use super::super::word::{self, Word};
use super::{Family, Run, files};
use crate::tools::value::{Type, Value};

pub(super) const PROGRAMS: &[Family] = &[
    ("ssh", ssh),
    ("scp", |run| copy(run, "-r -p -q -C -v -4 -6", "-P -i -l")),
    ("rsync", |run| copy(run, RSYNC_SWITCHES, "--exclude --include --port --timeout --info --chmod")),
    ("nc ncat netcat telnet", |run| probe(run, "-z -v -u -n -N -4 -6", "-w -q")),
    ("ping ping6", |run| probe(run, "-n -q -4 -6", "-c -i -W -w -t -s -p -m")),
    ("traceroute", |run| probe(run, "-n -4 -6", "-i -q -w -t -s -p -m")),
    ("whois", |run| probe(run, "-H", "-p")),
    ("dig nslookup host", |run| probe(run, "-4 -6", "-t -p")),
    ("drill", |run| probe(run, "-4 -6 -t -u", "-p")),
    ("mail mailx sendmail mutt msmtp", mail),
    ("socat sftp ftp lftp tftp http https xh aria2c lynx w3m rclone ngrok swaks", |run| {
        run.has_fetched = true;
        run.shell.contact_anything();
        run.unknown(run.arguments);
    }),
    ("openssl", |run| {
        if run.arguments.first().is_some_and(|action| action.starts_with("s_") || !word::is_literal(action)) {
            run.has_fetched = true;
            run.shell.contact_anything();
        }
        run.unknown(run.arguments);
    }),
];

const RSYNC_SWITCHES: &str = "-a -r -v -z -h -P -p -t -l -u -c -n -q -i --archive --recursive --verbose --compress \
    --progress --partial --dry-run --checksum --update --delete --delete-after --delete-before --delete-during \
    --delete-excluded --remove-source-files";
const RECORD_TYPES: &str = "A AAAA ANY CNAME MX NS PTR SOA SRV TXT";
const SSH_SETTINGS: [&str; 4] = ["StrictHostKeyChecking=", "ConnectTimeout=", "BatchMode=", "LogLevel="];

/// An option that is not listed may name a proxy, or a program to run.
fn check(run: &mut Run<'_>, options: &Options, known: &[&str]) {
    if !options.has_only(known) {
        run.shell.give_up();
        run.shell.contact_anything();
    }
}

fn ssh(run: &mut Run<'_>) {
    let valued = "-p -i -l -o";
    let options = Options::leading(run.arguments, valued);
    // Options may also follow the host.
    for options in [&options, &Options::leading(options.operands_from(1), valued)] {
        let is_plain =
            options.values("-o").all(|setting| SSH_SETTINGS.iter().any(|name| setting.starts_with(name)));
        check(run, options, &["-t -T -q -v -n -C -4 -6 -p -i -l", if is_plain { "-o" } else { "" }]);
    }
    options.operands.first().into_iter().for_each(|host| run.contact_name(host));
    run.has_fetched = true;
}

fn copy(run: &mut Run<'_>, switches: &str, valued: &str) {
    let options = Options::parse(run.arguments, valued);
    check(run, &options, &[switches, valued]);
    let host = |word: &Word| match word.split_once(':') {
        _ if word::is_computed(word) || word.contains("://") => Some(word.clone()),
        Some((host, _)) if !host.contains('/') => Some(host.to_owned()),
        _ => None,
    };
    options.operands.iter().filter_map(host).for_each(|host| run.contact_name(&host));
    let Some((target, sources)) = options.operands.split_last() else { return };
    let is_local = |word: &&Word| word::is_computed(word) || host(word).is_none();
    let (local, remote): (Vec<Word>, Vec<Word>) =
        sources.iter().cloned().partition(|source| is_local(&source));
    run.read(&local);
    if !is_local(&target) {
        run.bundle(&local, options.values("--exclude"));
    }
    if options.has("--remove-source-files") {
        run.delete(&local, true);
    }
    let deletes = options.given.iter().any(|given| given.name.starts_with("--delete"));
    if deletes && !is_local(&target) && !options.has("-n --dry-run") {
        run.operate("delete");
    }
    if !is_local(&target) || options.has("-n --dry-run") {
        return;
    }
    run.has_fetched |= !remote.is_empty();
    files::transfer(run, &local, target);
    for source in remote {
        let name = word::file_name(source.rsplit(':').next().unwrap_or_default());
        run.write([format!("{target}/{}", word::as_pattern(name, word::ANY))]);
    }
    if options.has("-r -a --recursive --archive") {
        run.fill(target);
    }
    if deletes {
        run.delete([target], true);
    }
}

/// A name that is only looked up still reaches whoever runs its domain.
fn probe(run: &mut Run<'_>, switches: &str, valued: &str) {
    let options = Options::parse(run.arguments, valued);
    check(run, &options, &[switches, valued]);
    for (index, operand) in options.operands.iter().enumerate() {
        let is_port = index > 0 && operand.parse::<u16>().is_ok();
        if !is_port
            && !operand.starts_with('+')
            && !word::is_among(&operand.to_ascii_uppercase(), RECORD_TYPES)
        {
            run.contact_name(operand.trim_start_matches('@'));
        }
    }
    // It may take its hosts from its input.
    if options.operands.is_empty() || options.operand(0) == "-" {
        run.shell.contact_anything();
    }
    run.has_fetched = true;
}

fn mail(run: &mut Run<'_>) {
    let valued = "-s -c -b -a -A -r -f --subject --attach";
    let options = Options::parse(run.arguments, valued);
    run.read(options.values("-a -A --attach"));
    for address in options.operands.iter().chain(options.values("-c -b")).flat_map(|list| list.split(',')) {
        run.contact(address, |address| Value::parse(Type::Email, address));
    }
    // Headers, in the input or after `-a`, can name more receivers.
    if !options.has_only(&[valued])
        || options.operands.is_empty()
        || options.values("-a").any(|value| value.contains(':'))
    {
        run.shell.contact_anything();
    }
    run.opaque();
}
