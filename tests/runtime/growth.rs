//! What a step costs late in a task, counted in allocations, and the limit on a conversation's length.

use allocation_counter::measure;
use tidegate::{Mode, RequestError};

use crate::bench::*;

fn fetch(task: &mut Task) {
    let answer = call(task, "fetch", json!({"url": "https://docs.example/guide"}));
    assert!(matches!(answer, Answer::Done(_)), "{answer:?}");
}

#[test]
fn a_fetch_costs_no_more_late_in_a_task_that_holds_an_effect() {
    let bench = Bench::new(CORE);
    let mut task = bench.begin();
    task.user("Read https://docs.example/guide.").unwrap();
    receipt(mail(&mut task, "ann@corp.example", "I have begun."));
    let tens =
        Vec::from_iter((0..10).map(|_| measure(|| (0..10).for_each(|_| fetch(&mut task))).count_total));
    assert!(tens[9] <= tens[1] + tens[1] / 10, "{tens:?}");
}

#[test]
fn a_conversation_at_its_limit_is_refused_without_being_read() {
    for mode in [Mode::default(), Mode::immediate()] {
        let bench = Bench::new(CAP);
        let runtime = bench.runtime.clone().with_mode(mode);
        let begin = |name| runtime.begin_in(name, bench.path(""), bench.host.clone());
        let mut task = begin("talk").unwrap();
        task.user("Hello.").unwrap();
        commits(task);
        bench.tamper("UPDATE events SET number = 200000, line = 'unreadable' WHERE number = 1");
        let refused = begin("talk").err().unwrap();
        let is_too_long = matches!(refused, RuntimeError::Request(RequestError::ConversationTooLong { .. }));
        assert!(is_too_long && refused.to_string().contains("200000 events"), "{refused}");
        commits(begin("another").unwrap());
    }
}

#[test]
fn a_result_past_the_limit_is_left_out_and_the_task_goes_on() {
    let bench = Bench::new(CORE);
    let mut task = bench.runtime.begin(bench.path(""), |_: &Request| Ok("x".repeat((64 << 20) + 1))).unwrap();
    let answer = task.call("get_invoice", json!({})).unwrap();
    assert_eq!(answer.text(), "The result has more than 64 MiB, so it is left out. Ask for less.");
    assert!(matches!(task.commit().unwrap(), Settled::Committed(_)));
}
