//! Programs that run another program.

use super::super::options::{Options, Order};
use super::super::shell::ENVIRONMENT;
use super::super::word::{self, is_among};
use super::{Family, Run};

pub(super) const PROGRAMS: &[Family] = &[
    ("sudo doas", |run| with_settings(run, "-E -H -n -S", "-u -g --user")),
    ("env", |run| with_settings(run, "-i -0", "-u --unset")),
    ("nohup setsid exec caffeinate", |run| wrap(run, "", "", 0)),
    ("time", |run| match run.arguments {
        [] => {}
        _ => with_settings(run, "-p -v -l", "-f"),
    }),
    ("nice ionice stdbuf", |run| wrap(run, "", "-n -c -i -o -e", 0)),
    ("timeout gtimeout", |run| wrap(run, "--foreground --preserve-status", "-k -s --signal --kill-after", 1)),
    ("busybox", |run| run.hand_over(run.arguments)),
    ("command builtin", |run| match run.arguments {
        [first, ..] if is_among(first, "-v -V") => {}
        // What it runs may change this shell.
        words => {
            let before = run.shell.scope.clone();
            run.output = Some(run.shell.run(&Options::leading(words, "").operands, run.input));
            run.shell.scope.merge(&before);
        }
    }),
    ("watch", |run| {
        let command = run.options_in(run.arguments, "watch", Order::BeforeOperands).operands.join(" ");
        run.shell.script(&command, run.input);
    }),
    ("su parallel flock chroot script strace at batch", |run| run.shell.give_up()),
    ("xargs", xargs),
];

/// `None`, having given up, at an option that is not known to leave the command alone.
fn known(run: &mut Run<'_>, switches: &str, valued: &str) -> Option<Options> {
    let options = Options::leading(run.arguments, valued);
    if !options.has_only(&[switches, valued]) {
        run.shell.give_up();
        return None;
    }
    Some(options)
}

fn wrap(run: &mut Run<'_>, switches: &str, valued: &str, own_operands: usize) {
    if let Some(options) = known(run, switches, valued) {
        run.hand_over(options.operands_from(own_operands));
    }
}

fn with_settings(run: &mut Run<'_>, switches: &str, valued: &str) {
    let Some(options) = known(run, switches, valued) else { return };
    let settings: Vec<_> = options.operands.iter().map_while(|word| word.split_once('=')).collect();
    settings.iter().for_each(|(name, value)| run.shell.export(name, value));
    match options.operands_from(settings.len()) {
        [] => run.read([ENVIRONMENT]),
        words => run.hand_over(words),
    }
}

fn xargs(run: &mut Run<'_>) {
    let switches = "-0 -r -t -x --null --no-run-if-empty --verbose";
    let Some(options) = known(run, switches, "-I -n -P -L -d -a --max-args --max-procs") else { return };
    run.read(options.values("-a"));
    let is_plain =
        !run.input.contains(['\'', '"', '\\']) && !word::is_computed(run.input) && !options.has("-a -d");
    let placeholder = options.values("-I").last();
    let items = match (is_plain, placeholder) {
        (false, _) => vec![word::made_from(run.input); 2],
        (true, Some(_)) => run.input.lines().map(|line| line.trim().to_owned()).collect(),
        (true, None) => run.input.split_whitespace().map(str::to_owned).collect(),
    };
    match placeholder {
        _ if options.operands.is_empty() => {}
        Some(placeholder) => {
            for item in items {
                run.hand_over(
                    &options.operands.iter().map(|word| word.replace(placeholder, &item)).collect::<Vec<_>>(),
                );
            }
        }
        None => run.hand_over(&[options.operands.clone(), items].concat()),
    }
    // It may have run any number of times.
    run.output = run.output.as_deref().map(word::made_from);
}
