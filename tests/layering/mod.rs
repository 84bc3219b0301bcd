//! Holds the structure of `src/`: imports point one way, between files and between layers.
//!
//! A file imports from another if it writes a path to one of its items. A re-exported item counts for the module
//! that re-exports it and for the one that defines it. A submodule is part of the modules that enclose it, so it
//! may use what those define themselves.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use imports::{COMMAND, Import, LIBRARY, Modules};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// The layers above the engine, from the lowest.
const UPPER_LAYERS: [&str; 3] = ["workspace", "runtime", "adapters"];

/// Everything that breaks these rules, in words.
pub fn faults() -> Vec<String> {
    let modules = Modules::read();
    let mut imports = modules.imports();
    imports.retain(|import| !import.from.starts_with(&import.to));
    assert!(imports.len() > modules.0.len(), "the imports were not found");
    let checks = [cycles, upward_imports, runtime_internals_in_adapters];
    let faults: BTreeSet<_> = checks.iter().flat_map(|check| check(&modules, &imports)).collect();
    faults.into_iter().collect()
}

fn cycles(modules: &Modules, imports: &[Import]) -> Vec<String> {
    let mut edges: BTreeMap<(&Path, &Path), BTreeSet<&str>> = BTreeMap::new();
    for import in imports {
        let files = (&*modules.0[&import.from].file, &*modules.0[&import.to].file);
        if files.0 != files.1 {
            edges.entry(files).or_default().insert(&import.path);
        }
    }
    let mut graph = DiGraph::<&Path, ()>::new();
    let mut nodes = BTreeMap::new();
    for &(from, to) in edges.keys() {
        let [from, to] = [from, to].map(|file| *nodes.entry(file).or_insert_with(|| graph.add_node(file)));
        graph.add_edge(from, to, ());
    }
    let describe = |cycle: Vec<_>| {
        let inside = edges
            .iter()
            .filter(|((from, to), _)| [from, to].iter().all(|file| cycle.contains(&nodes[*file])));
        let lines = inside.map(|((from, to), paths)| {
            format!(
                "\n  {} -> {}: {}",
                from.display(),
                to.display(),
                Vec::from_iter(paths.clone()).join(", ")
            )
        });
        format!("{} files import each other:{}", cycle.len(), lines.collect::<String>())
    };
    kosaraju_scc(&graph).into_iter().filter(|files| files.len() > 1).map(describe).collect()
}

/// `lib.rs` declares its modules from the lowest layer up. The command is a crate of its own, so the compiler keeps
/// the library from naming it, and keeps it to the library's public interface. Its top layer is `cli`.
fn upward_imports(modules: &Modules, imports: &[Import]) -> Vec<String> {
    let layers = &modules.0[&vec![LIBRARY.to_owned()]].children;
    assert!(layers.ends_with(&UPPER_LAYERS.map(String::from)), "lib.rs must declare {UPPER_LAYERS:?} last");
    let layer = |module: &[String]| match module {
        [root, name, ..] if root == COMMAND => layers.len() + usize::from(name == "cli"),
        [_, name, ..] => layers.iter().position(|layer| layer == name).unwrap(),
        _ => 0,
    };
    let in_a_layer = imports.iter().filter(|import| import.from.len() > 1);
    let upward = in_a_layer.filter(|import| layer(&import.to) > layer(&import.from));
    upward.map(|import| fault(modules, import, "is in a higher layer")).collect()
}

/// An adapter may name what `runtime` exports, and nothing in a module that it keeps to the crate.
fn runtime_internals_in_adapters(modules: &Modules, imports: &[Import]) -> Vec<String> {
    let is_in = |module: &[String], layer: &str| module.starts_with(&[LIBRARY.to_owned(), layer.to_owned()]);
    let is_internal =
        |module: &[String]| (3..=module.len()).any(|depth| !modules.0[&module[..depth]].is_public);
    let direct = imports.iter().filter(|import| !import.is_indirect && is_in(&import.from, "adapters"));
    let internal = direct.filter(|import| is_in(&import.to, "runtime") && is_internal(&import.to));
    internal.map(|import| fault(modules, import, "is not exported by `runtime`")).collect()
}

fn fault(modules: &Modules, import: &Import, reason: &str) -> String {
    format!("{}: `{}` {reason}", modules.0[&import.from].file.display(), import.path)
}
