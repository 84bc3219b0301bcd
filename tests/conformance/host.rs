//! A program that embeds the Rust API, for the conformance tests. `drivers.py` describes what it is told and answers.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

use std::{env, io, thread};

use serde_json::{Value as Json, json};
use tidegate::{
    Answer, Engine, Executor, Mode, Options, Policy, Request, Runtime, Settled, ToolCall, Transaction,
};

type Task = Transaction<fn(&Request) -> Result<String, String>>;

fn main() {
    let given: Json = serde_json::from_str(&env::args().nth(1).unwrap()).unwrap();
    let mode = Mode {
        executor: if given["real_files"] == true { Executor::Host } else { Executor::Runtime },
        on_violation: given["on_violation"].as_str().unwrap().parse().unwrap(),
        is_resumable: given["resumable"] == true,
        ..Mode::default()
    };
    let mut options = Options::default();
    options.engine = if given["engine"] == "smt" { Engine::Smt } else { Engine::Auto };
    options.budget = given["budget"].as_u64().unwrap_or(options.budget);
    let policy = Policy::load(given["policy"].as_str().unwrap()).unwrap();
    let runtime = Runtime::new(policy).unwrap().with_mode(mode).with_options(options);

    let mut task: Option<Task> = None;
    for line in io::stdin().lines() {
        let (order, subject): (String, Json) = serde_json::from_str(&line.unwrap()).unwrap();
        let text = subject.as_str().unwrap_or_default().to_owned();
        let answer = match order.as_str() {
            "begin" => json!(task.insert(runtime.begin_in(&text, ".", carry_out as _).unwrap()).id()),
            "resume" => json!(task.insert(runtime.resume(&text.into(), carry_out as _).unwrap()).id()),
            "user" => json!(task.as_mut().unwrap().user(text).unwrap()),
            "reply" => json!(task.as_mut().unwrap().reply(text).unwrap()),
            "calls" => call_together(task.as_mut().unwrap(), serde_json::from_value(subject).unwrap()),
            "abort" => json!(task.take().unwrap().abort("the test gave it up").unwrap()),
            "commit" => {
                let again = || runtime.store().commit(&text.into(), carry_out);
                match task.take().map_or_else(again, Transaction::commit).unwrap() {
                    Settled::Committed(_) => json!("committed"),
                    Settled::Held(_) => json!("held"),
                    Settled::Stopped(_) => json!("stopped"),
                }
            }
            _ => panic!("no such order: {order}"),
        };
        println!("{answer}");
    }
}

/// Makes each call that passes on a thread of its own. Gives each call's status, and what the model is told.
fn call_together(task: &mut Task, calls: Vec<(String, Json)>) -> Json {
    let proposed = task.propose(calls.into_iter().map(|(tool, args)| ToolCall::new(tool, args))).unwrap();
    let threads = Vec::from_iter(proposed.iter().map(|proposed| {
        let pending = proposed.answer.is_none().then(|| task.start(proposed.call).unwrap());
        pending.map(|pending| thread::spawn(move || pending.attempt(&mut carry_out)))
    }));
    let answers = proposed.into_iter().zip(threads).map(|(proposed, thread)| match thread {
        Some(thread) => task.result(proposed.call, thread.join().unwrap()).unwrap(),
        None => proposed.answer.unwrap(),
    });
    let status = |answer: &Answer| match answer {
        Answer::Done(_) | Answer::Held(_) => "passed",
        Answer::Failed(_) => "failed",
        Answer::Refused(_) => "refused",
        Answer::Stopped(_) => "stopped",
    };
    answers.map(|answer| json!([status(&answer), answer.text()])).collect()
}

/// Posts the call to the test's tools.
fn carry_out(request: &Request) -> Result<String, String> {
    let url = format!("http://127.0.0.1:{}/{}", env::var("PORT").unwrap(), request.tool);
    let answer = ureq::post(url).send(request.arguments.to_string());
    answer.and_then(|mut answer| answer.body_mut().read_to_string()).map_err(|error| error.to_string())
}
