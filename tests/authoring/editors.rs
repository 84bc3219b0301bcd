//! Keeps the files in `editors/` in step with the lexer and with the reader of tool specs.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use serde_json::Value;
use tidegate::Policy;

use crate::files;

const SCHEMA: &str = include_str!("../../editors/tools.schema.json");

fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|captures| captures[1].to_owned()).collect()
}

#[test]
fn the_grammar_colours_every_keyword_and_function() {
    let grammar: Value = include_str!("../../editors/tide.tmLanguage.json").parse().unwrap();
    let coloured = |scopes: &[&str]| {
        let rules = grammar["patterns"].as_array().unwrap().iter();
        let rules = rules.filter(|rule| scopes.iter().any(|scope| rule["name"] == format!("{scope}.tide")));
        found(r"[:|]([a-z]+)", &rules.map(|rule| rule["match"].as_str().unwrap()).collect::<String>())
    };
    let keywords = found(r#"Token::Fixed\("([a-z]+)"\)"#, include_str!("../../grammar/tide.lalrpop"));
    let known = coloured(&["storage.type", "keyword.control", "keyword.operator.word", "constant.language"]);
    assert!(keywords.len() > 30 && keywords.is_subset(&known), "it lacks {:?}", &keywords - &known);
    let tables = [
        include_str!("../../src/policy/builtins/functions.rs"),
        include_str!("../../src/policy/builtins/predicates.rs"),
    ];
    let functions = found(r#"name: "(\w+)""#, &tables.concat());
    assert_eq!(coloured(&["support.function"]), functions);
}

/// Given a word that is like none it knows, the compiler lists those that belong in its place.
#[test]
fn the_schema_has_the_keys_and_choices_that_the_compiler_has() {
    let schema: Value = SCHEMA.parse().unwrap();
    for (pointer, keys) in [
        ("tool/properties", "capability: data.write, QQQQQQ: 1"),
        ("tool/properties/capability/enum", "capability: QQQQQQ"),
        ("tool/properties/release/enum", "capability: data.write, release: QQQQQQ"),
        ("role/enum", "capability: data.write, args: { a: QQQQQQ }"),
        ("type/enum", "capability: data.write, args: { a: { type: QQQQQQ } }"),
        ("argument/properties", "capability: data.write, args: { a: { QQQQQQ: 1 } }"),
        ("field/properties", "capability: data.write, result: { a: { QQQQQQ: 1 } }"),
        ("writers/enum", "capability: data.read, records: QQQQQQ"),
        ("records/properties", "capability: data.read, records: { QQQQQQ: 1 }"),
        ("ok/properties", "capability: data.write, ok: { QQQQQQ: 1 }"),
        ("compensate/properties", "capability: data.write, compensate: { QQQQQQ: 1 }"),
        ("sandbox/properties", "capability: process.exec, sandbox: { QQQQQQ: 1 }"),
        ("http/properties", "capability: data.write, http: { QQQQQQ: 1 }"),
        (
            "http/properties/method/enum",
            "capability: data.write, http: { url: 'https://a.test', method: QQQQQQ }",
        ),
        (
            "idempotency_key/properties",
            "capability: data.write, http: { url: 'https://a.test', idempotency_key: { QQQQQQ: 1 } }",
        ),
    ] {
        let spec = format!("a: {{ {keys} }}");
        let error = Policy::from_sources([("a.tide", "use tools \"a.yaml\""), ("a.yaml", &spec)])
            .unwrap_err()
            .to_string();
        let listed = found(r"`([\w.]+)`", error.lines().find(|line| line.contains("help: use ")).unwrap());
        let own: BTreeSet<_> = match schema["definitions"].pointer(&format!("/{pointer}")).unwrap() {
            Value::Object(members) => members.keys().cloned().collect(),
            choices => serde_json::from_value(choices.clone()).unwrap(),
        };
        assert_eq!(own, listed, "editors/tools.schema.json, at {pointer}");
    }
}

#[test]
fn every_shipped_spec_meets_the_schema_and_a_mistake_does_not() {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:tools", SCHEMA.parse().unwrap()).unwrap();
    let schema = compiler.compile("urn:tools", &mut schemas).unwrap();
    let validate = |text: &str| {
        let spec: Value = yaml_serde::from_str(text).unwrap();
        schemas.validate(&spec, schema).map_err(|error| format!("{error:#}"))
    };
    let specs = files(&["policies", "corpus", "examples", "tests/fixtures", "tests/agreement"], "yaml");
    assert!(specs.len() > 10);
    for path in specs {
        assert_eq!(validate(&fs::read_to_string(&path).unwrap()), Ok(()), "{}", path.display());
    }
    for page in ["docs/reference/tools.md", "docs/reference/http.md"] {
        for example in found(r"(?s)```yaml\n(.*?)```", &fs::read_to_string(page).unwrap()) {
            assert_eq!(validate(&example), Ok(()), "{page}");
        }
    }
    for mistake in [
        "a: {}",
        "a: { capability: file.reed }",
        "a: { capability: file.read, args: { b: { rol: target } } }",
    ] {
        assert!(validate(mistake).is_err(), "{mistake}");
    }
}
