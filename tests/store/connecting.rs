//! URLs, keys, TLS and the making of the tables.

use std::net::TcpListener;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::bench::*;
use crate::server::{PASSWORD, Postgres, client, put_key};

fn connect(url: &str) -> Result<Store, RuntimeError> {
    let home = tempfile::tempdir().unwrap();
    put_key(home.path());
    Store::connect(url, home)
}

#[track_caller]
fn is_refused(url: &str, reason: &str) {
    let error = connect(url).unwrap_err();
    assert!(error.to_string().contains(reason), "{error}");
    assert!(!format!("{error} {error:?}").contains(PASSWORD), "{error}");
}

#[test]
fn many_can_set_a_store_up_at_once() {
    let (url, start) = (Postgres::shared().fresh_url(), std::sync::Barrier::new(8));
    let open = || {
        start.wait();
        assert!(!format!("{:?}", connect(&url).unwrap()).contains(PASSWORD));
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(open))));
    assert_eq!(client(&url).query("SELECT FROM tidegate WHERE version > 0", &[]).unwrap().len(), 1);
}

#[test]
fn another_programs_database_is_left_alone() {
    let server = Postgres::shared();
    let url = server.fresh_url();
    client(&url).batch_execute("CREATE TABLE orders (id INT)").unwrap();
    is_refused(&url, "it is not a Tidegate store, and has the table \"orders\"");
    assert_eq!(
        client(&url).query("SELECT FROM pg_tables WHERE schemaname = current_schema()", &[]).unwrap().len(),
        1
    );
    client(&url).batch_execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'").unwrap();
    is_refused(&server.url().replace("/postgres", "/latin"), "its encoding is LATIN1");
}

#[test]
fn a_mistake_in_the_url_is_named_and_the_password_is_not() {
    let server = Postgres::shared();
    let (url, at) = (server.url(), format!("127.0.0.1:{}", server.port));
    for (url, reason) in [
        (url.replace("postgres://", "mysql://"), "write it as postgres://"),
        (format!("password={PASSWORD}"), "write it as postgres://"),
        (format!("postgres://tidegate:a@{PASSWORD}@{at}/postgres"), "%40"),
        (format!("postgres://tidegate:a?{PASSWORD}@{at}/postgres"), "%3F"),
        (format!("postgres://tidegate:{PASSWORD}"), "`port`"),
        (format!("postgres://tidegate:{PASSWORD}@/postgres"), "it names no host"),
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), "password authentication failed"),
        (format!("{url}x"), "database \"postgresx\" does not exist"),
        (format!("{url}?colour=red"), "unknown option `colour`"),
        (format!("{url}?pool_size=0"), "pool_size is a number"),
        (format!("{url}?sslmode=yes"), "sslmode is disable"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        (format!("{url}?sslmode=verify-full&sslrootcert=missing.pem"), "cannot read missing.pem"),
        (format!("{url}?options=-csearch_path%3Dmissing"), "no schema in its search_path"),
    ] {
        is_refused(&url, reason);
    }
}

#[test]
fn a_server_that_says_nothing_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://tidegate@{}/postgres?connect_timeout=1", silent.local_addr().unwrap());
    is_refused(&url, "it did not answer within 1 s");
}

#[test]
fn each_host_needs_the_one_key() {
    let bench = Bench::new(CAP);
    let error = || Store::connect(bench.database.url(), bench.path("../other")).unwrap_err().to_string();
    assert!(error().contains("Copy it from a host that uses the store"));
    bench.put("../other/audit.key", "short");
    assert!(error().contains("32 bytes in Base64"));
    bench.put("../other/audit.key", &format!("B{}=", "A".repeat(42)));
    assert!(error().contains("is not the key that signs this store's audit log"));
    assert_eq!(
        bench.database.column("SELECT key FROM tidegate"),
        [bench.store().verify_audit(None).unwrap().key]
    );
}

#[test]
fn a_log_that_is_cut_cannot_pass_for_another_stores() {
    for change in ["id = 'other'", "id = 'other', key = NULL, seal = NULL"] {
        let bench = Bench::new(CAP);
        commits(bench.begin());
        bench.tamper(&format!("DELETE FROM audit WHERE sequence > 1; UPDATE tidegate SET {change}"));
        assert!(bench.database.open().unwrap_err().to_string().contains("has been altered"));
    }
}

#[test]
fn sslmode_says_what_is_checked() {
    let params = |name: &str| {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let issuer = |name| {
        let mut params = params(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    };
    let (ours, other, key) = (issuer("ours.test"), issuer("other.test"), KeyPair::generate().unwrap());
    let certificate = |name| params(name).signed_by(&key, &ours).unwrap().pem();
    let access = "hostssl all tidegate 127.0.0.1/32 scram-sha-256\nhostssl all all 127.0.0.1/32 reject\n\
        local all all password";
    let files = [
        ("server.crt", certificate("db.test")),
        ("server.key", key.serialize_pem()),
        ("ours.crt", ours.pem()),
        ("other.crt", other.pem()),
        ("client.crt", certificate("tidegate")),
        ("pg_hba.conf", format!("hostssl template1 all 127.0.0.1/32 cert\n{access}")),
    ];
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let server = Postgres::start_with(
        "ssl = on\nssl_ca_file = 'ours.crt'\nfsync = off",
        &files.each_ref().map(|(name, text)| (*name, text.as_str())),
    );
    // `hostaddr` is where it connects, so no name is looked up.
    let url = |host: &str, options: &str| {
        let options = options.replace('$', &folder.path().to_string_lossy());
        format!("{}?hostaddr=127.0.0.1&{options}", server.url().replace("127.0.0.1", host))
    };
    for (host, options) in [
        ("127.0.0.1", ""),
        ("wrong.test", "sslmode=require"),
        ("wrong.test", "sslmode=verify-ca&sslrootcert=$/ours.crt"),
        ("db.test", "sslrootcert=$/ours.crt"),
        ("db.test", "sslrootcert=$/ours.crt&sslcert=$/client.crt&sslkey=$/server.key&dbname=template1"),
    ] {
        connect(&url(host, options)).unwrap();
    }
    for (host, options, reason) in [
        ("db.test", "sslmode=disable", "no encryption"),
        ("db.test", "", "name the issuer's certificate with sslrootcert"),
        ("wrong.test", "sslmode=verify-full&sslrootcert=$/ours.crt", "not valid for name"),
        ("db.test", "sslmode=verify-ca&sslrootcert=$/other.crt", "UnknownIssuer"),
        ("db.test", "sslmode=require&sslrootcert=$/other.crt", "UnknownIssuer"),
        ("db.test", "sslmode=require&dbname=template1", "client certificate"),
    ] {
        is_refused(&url(host, options), reason);
    }
    // With no `sslrootcert`, the authorities are those of Tidegate's other connections.
    for (file, folders, said) in [("ours.crt", "", ""), ("", ".", ""), ("other.crt", "", "UnknownIssuer")] {
        let home = tempfile::tempdir().unwrap();
        put_key(home.path());
        let output = Command::new(env!("CARGO_BIN_EXE_tidegate"))
            .current_dir(&folder)
            .env("TIDEGATE_HOME", home.path())
            .envs([("SSL_CERT_FILE", file), ("SSL_CERT_DIR", folders)])
            .args(["txn", "list", "--store", &url("db.test", "")])
            .output()
            .unwrap();
        assert_eq!(output.status.success(), said.is_empty(), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(said), "{output:?}");
    }
    let socket = server.socket_folder().display();
    connect(&format!("postgres://tidegate:{PASSWORD}@/postgres?host={socket}&port={}", server.port)).unwrap();
}

#[test]
fn the_commands_take_the_store_from_a_flag_or_the_environment() {
    let bench = Bench::new(CAP);
    let (id, url) = (format!("{:.8}", bench.begin().id()), bench.database.url());
    let run = |variable: &str, words: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidegate"));
        command
            .env("TIDEGATE_HOME", bench.path("../home"))
            .env("TIDEGATE_STORE", variable)
            .env("PGPASSWORD", PASSWORD);
        let output = command.args(words).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    // With neither, it would start an empty store in a state folder that has been used.
    let unnamed = Command::new(env!("CARGO_BIN_EXE_tidegate"))
        .env("TIDEGATE_HOME", bench.path("../home"))
        .args(["txn", "list"])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&unnamed.stderr).contains("name the store that was in use"));
    assert!(run(&url.replace(&format!(":{PASSWORD}"), ""), &["txn", "list"]).contains(&id));
    assert!(run("", &["txn", "list", "--store", url]).contains(&id));
    assert!(run("unused", &["audit", "--store", url, "log"]).contains(&id));
    assert!(!run(url, &["recover", "--help"]).contains(PASSWORD));
}
