//! Reads the module tree under `src/`, and finds the modules that each one imports from.
//!
//! Paths are found among a file's tokens, so that those in macro arguments count too. Modules under `#[cfg(test)]`
//! are left out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, ItemMod, ItemUse, UseTree, Visibility};

/// A path as its segments. That of a module starts with [`LIBRARY`] or [`COMMAND`].
pub type Segments = Vec<String>;

pub const LIBRARY: &str = "tidegate";
pub const COMMAND: &str = "main";

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    pub is_public: bool,
    /// Its submodules, in the order in which it declares them.
    pub children: Vec<String>,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// Every path that it writes, in a `use` or in code.
    paths: Vec<Segments>,
}

/// One module's use of another.
pub struct Import {
    pub from: Segments,
    pub to: Segments,
    /// The path as it is written.
    pub path: String,
    /// Whether the path only leads to `to` by way of another module's re-export.
    pub is_indirect: bool,
}

#[derive(Default)]
pub struct Modules(pub BTreeMap<Segments, Module>);

impl Modules {
    pub fn read() -> Self {
        let mut modules = Self::default();
        for (root, file) in [(LIBRARY, "src/lib.rs"), (COMMAND, "src/main.rs")] {
            let module = Module { file: file.into(), is_public: true, ..Module::default() };
            modules.add(vec![root.to_owned()], module, &parse(Path::new(file)), Path::new("src"));
        }
        modules
    }

    pub fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        for (from, module) in &self.0 {
            for path in &module.paths {
                imports.extend(self.resolve(from, path).into_iter().enumerate().map(|(step, to)| Import {
                    from: from.clone(),
                    to,
                    path: path.join("::"),
                    is_indirect: step > 0,
                }));
            }
        }
        imports
    }

    /// The module that `path` names an item of, then each module that the item is re-exported from. There is none
    /// for a path into another crate.
    fn resolve(&self, from: &Segments, path: &[String]) -> Vec<Segments> {
        let mut at = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let module = &self.0[&at];
            match segment.as_str() {
                "self" => {}
                "super" => drop(at.pop()),
                "crate" => at.truncate(1),
                LIBRARY if index == 0 => at = vec![LIBRARY.to_owned()],
                _ if module.children.contains(segment) => at.push(segment.clone()),
                // In `use serde_json::{self}` the name stands for itself.
                name => match module.aliases.get(name).filter(|target| target[0] != name) {
                    Some(target) => {
                        let rest = self.resolve(&at, &[target, &path[index + 1..]].concat());
                        return (index > 0).then_some(at).into_iter().chain(rest).collect();
                    }
                    None if index == 0 => return Vec::new(),
                    None => break,
                },
            }
        }
        vec![at]
    }

    /// `folder` is where the files of the module's submodules are.
    fn add(&mut self, name: Segments, mut module: Module, items: &[Item], folder: &Path) {
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(child) => {}
                Item::Mod(child) => {
                    let folder = folder.join(child.ident.to_string());
                    let (file, items) = match &child.content {
                        Some((_, items)) => (module.file.clone(), items.clone()),
                        None => {
                            let beside = folder.with_extension("rs");
                            let file = if beside.exists() { beside } else { folder.join("mod.rs") };
                            (file.clone(), parse(&file))
                        }
                    };
                    let is_public = matches!(child.vis, Visibility::Public(_));
                    module.children.push(child.ident.to_string());
                    let name = [name.as_slice(), &[child.ident.to_string()]].concat();
                    self.add(name, Module { file, is_public, ..Module::default() }, &items, &folder);
                }
                _ => module.scan(item.to_token_stream()),
            }
        }
        self.0.insert(name, module);
    }
}

impl Module {
    /// Notes every `use` and every path of two or more segments.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = tokens.as_slice();
        while let [first, ..] = rest {
            let mut length = 1;
            match first {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) if word == "use" => {
                    // The `use<'a>` of an opaque type does not parse as an item.
                    let end = rest.iter().position(|token| is_mark(token, ';')).unwrap_or_default();
                    if let Ok(item) = syn::parse2::<ItemUse>(rest[..=end].iter().cloned().collect()) {
                        self.note_use(&item.tree, Vec::new());
                        length = end + 1;
                    }
                }
                TokenTree::Ident(word) => {
                    let mut path = vec![word.to_string()];
                    while let [a, b, TokenTree::Ident(next), ..] = &rest[length..]
                        && is_mark(a, ':')
                        && is_mark(b, ':')
                    {
                        path.push(next.to_string());
                        length += 3;
                    }
                    self.paths.extend((path.len() > 1).then_some(path));
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
            rest = &rest[length..];
        }
    }

    fn note_use(&mut self, tree: &UseTree, mut path: Segments) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.note_use(&step.tree, path);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.note_use(tree, path.clone()));
            }
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((name != "self").then(|| name.to_string()));
        self.aliases.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        self.paths.push(path);
    }
}

fn parse(file: &Path) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items
}

fn is_for_tests(module: &ItemMod) -> bool {
    let mut conditions = module.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|cfg| {
        cfg.meta.to_token_stream().to_string().split(['(', ')', ',', ' ']).any(|word| word == "test")
    })
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}
