//! The limits of `run` on memory, processes and disk.

use super::Desk;

/// Each script waits, so only its limit can end it.
#[test]
fn a_command_is_stopped_at_the_limit_that_it_passes() {
    let hold = "perl -e '$x = q(x) x ($n = 12e6); sleep 600'";
    let cases = [
        ("--max-memory=40MB", "40 MB of memory", format!("for n in 1 2 3 4 5; do {hold} & done")),
        ("--max-memory=20M", "20 MB of memory", "head -c 25000000 /dev/zero > /dev/shm/x".to_owned()),
        ("--max-processes=10", "10 processes", "for n in $(seq 12); do sleep 600 & done".to_owned()),
        (
            "--max-disk=1MB",
            "1 MB of disk",
            "for n in 1 2 3; do head -c 400000 /dev/zero > big$n; done".to_owned(),
        ),
        ("--max-disk=1MB", "1 MB of disk", "head -c 2000000 /dev/zero > /tmp/x".to_owned()),
        ("--max-disk=1MB", "1 MB of disk", "exec > gone; rm gone; head -c 2000000 /dev/zero".to_owned()),
    ];
    for (option, limit, script) in cases {
        let desk = Desk::new();
        let said = desk.expect(1, &["run", option, "--", "sh", "-c", &format!("{script}\nsleep 600")]);
        let hint = format!("which {} sets", option.split('=').next().unwrap());
        assert!(said.contains(&format!("its limit of {limit}")) && said.contains(&hint), "{script}: {said}");
        assert!(!said.contains("staged") && !desk.path("work/big1").exists(), "{said}");
    }
}

#[test]
fn only_what_the_command_itself_writes_counts_however_soon_it_ends() {
    for backend in ["", "copy"] {
        let desk = Desk::new();
        desk.put("work/large", &"x".repeat(2_000_000));
        let run = |script| {
            let mut command = desk.command(&["run", "--max-disk", "1MiB", "--", "sh", "-c", script]);
            command.env("TIDEGATE_SHADOW", backend).assert()
        };
        run("head -c 500000 large > half").success();
        run("rm a.txt; truncate -s 2M sparse").code(1);
        assert!(desk.path("work/a.txt").exists() && !desk.path("work/sparse").exists());
    }
}

#[test]
fn memory_that_is_only_reserved_or_is_shared_is_not_counted() {
    let script = "import mmap, os, time
reserved, used = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE), b'x' * 20_000_000
for _ in range(3): os.fork()
time.sleep(0.4)";
    Desk::new().expect(0, &["run", "--max-memory", "100MB", "--", "/usr/bin/python3", "-c", script]);
}

#[test]
fn a_limit_that_cannot_be_read_is_an_error() {
    for option in ["--max-memory=lots", "--max-disk=-1GB", "--max-disk=5 parsecs", "--max-processes=0"] {
        assert!(Desk::new().expect(2, &["run", option, "--", "true"]).contains("invalid value"), "{option}");
    }
}
