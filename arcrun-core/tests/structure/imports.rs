//! Finds which file of a crate uses which, with re-exports followed to the file that defines the item.
//!
//! It reads tokens and not syntax, so that paths inside macros count too. Modules named `tests` are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path such as `["crate", "store", "Key"]`. A file goes by the path of its module.
pub type Segments = Vec<String>;

#[derive(Default)]
struct File {
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    /// Every path in the file, except those that it only re-exports.
    mentions: BTreeSet<Segments>,
}

pub struct Crate(BTreeMap<Segments, File>);

pub struct Import<'a> {
    pub from: &'a Segments,
    /// The file that defines the item.
    pub to: Segments,
    pub written: &'a Segments,
}

impl Crate {
    pub fn read(source: &Path) -> Self {
        let paths = walkdir::WalkDir::new(source).into_iter().map(|file| file.unwrap().into_path());
        let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(|path| {
            let relative = path.strip_prefix(source).unwrap().with_extension("");
            let names = relative.iter().map(|name| name.to_str().unwrap());
            let module = ["crate"].into_iter().chain(names.filter(|name| !["lib", "main", "mod"].contains(name)));
            let mut file = File::default();
            file.scan(std::fs::read_to_string(&path).unwrap().parse().unwrap());
            (module.map(String::from).collect(), file)
        });
        Self(files.collect())
    }

    pub fn files(&self) -> impl Iterator<Item = &Segments> {
        self.0.keys()
    }

    pub fn imports(&self) -> impl Iterator<Item = Import<'_>> {
        let mentions = self.0.iter().flat_map(|(from, file)| file.mentions.iter().map(move |written| (from, written)));
        mentions.filter_map(|(from, written)| match self.resolve(from, written)? {
            Target::Item(to) if to != *from => Some(Import { from, to, written }),
            _ => None,
        })
    }

    /// `None` for a path that leaves the crate.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<Target> {
        let mut module = from.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.truncate(1),
                "super" => _ = module.pop(),
                "self" => {}
                // A function may have the name of the module that it comes from.
                _ if self.0.contains_key(&child)
                    && (index + 1 < path.len() || !self.0[&module].aliases.contains_key(name)) =>
                {
                    module = child;
                }
                _ => match self.0.get(&module)?.aliases.get(name) {
                    Some(alias) if alias[..] == [name.clone()] => return None,
                    Some(alias) if alias[0] == *name && !self.0.contains_key(&child) => return None,
                    Some(alias) => return self.resolve(&module, &[alias, &path[index + 1..]].concat()),
                    None => return (index > 0).then_some(Target::Item(module)),
                },
            }
        }
        Some(Target::Module)
    }
}

enum Target {
    /// Defined in this file.
    Item(Segments),
    Module,
}

impl File {
    fn scan(&mut self, stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        let (mut rest, mut is_public) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            rest = match first {
                TokenTree::Ident(word) if word == "mod" && is_word(after.first(), "tests") => &after[2..],
                TokenTree::Ident(word) if word == "mod" => &after[1..],
                TokenTree::Ident(word) if word == "pub" => {
                    let is_restricted =
                        matches!(after.first(), Some(TokenTree::Group(to)) if to.delimiter() == Delimiter::Parenthesis);
                    let after = &after[usize::from(is_restricted)..];
                    is_public = is_word(after.first(), "use");
                    after
                }
                TokenTree::Ident(word) if word == "use" => {
                    let (paths, after) = read_paths(after);
                    for (name, path) in paths {
                        self.mentions.extend((!is_public).then(|| path.clone()));
                        self.aliases.insert(name, path);
                    }
                    is_public = false;
                    after
                }
                TokenTree::Ident(_) => {
                    let (paths, after) = read_paths(rest);
                    self.mentions.extend(paths.into_iter().map(|(_, path)| path));
                    after
                }
                TokenTree::Group(group) => {
                    self.scan(group.stream());
                    after
                }
                _ => after,
            };
        }
    }
}

fn is_word(token: Option<&TokenTree>, wanted: &str) -> bool {
    matches!(token, Some(TokenTree::Ident(word)) if word == wanted)
}

/// Reads `a::b`, `a::b as c` or `a::{b, c::d}` as whole paths, each with the name that it goes by.
fn read_paths(tokens: &[TokenTree]) -> (Vec<(String, Segments)>, &[TokenTree]) {
    use TokenTree::{Group, Ident, Punct};
    match tokens {
        [Ident(head), Punct(a), Punct(b), after @ ..] if a.as_char() == ':' && b.as_char() == ':' => {
            let (tails, after) = read_paths(after);
            let head = head.to_string();
            if tails.is_empty() {
                return (vec![(head.clone(), vec![head])], after);
            }
            let joined = tails.into_iter().map(|(name, tail)| match name.as_str() {
                "self" => (head.clone(), vec![head.clone()]),
                _ => (name, [vec![head.clone()], tail].concat()),
            });
            (joined.collect(), after)
        }
        [Ident(last), Ident(word), Ident(name), after @ ..] if word == "as" => {
            (vec![(name.to_string(), vec![last.to_string()])], after)
        }
        [Ident(last), after @ ..] => (vec![(last.to_string(), vec![last.to_string()])], after),
        [Group(list), after @ ..] if list.delimiter() == Delimiter::Brace => {
            let inner: Vec<_> = list.stream().into_iter().collect();
            let parts = inner.split(|token| matches!(token, Punct(comma) if comma.as_char() == ','));
            (parts.flat_map(|part| read_paths(part).0).collect(), after)
        }
        _ => (Vec::new(), tokens),
    }
}
