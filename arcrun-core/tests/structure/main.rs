//! The source has the structure that docs/architecture.md describes.

#![allow(clippy::unwrap_used)]

mod imports;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use imports::{Crate, Import, Segments};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

/// The layers that only decide, and so must not know of a store.
const PURE_LAYERS: [&str; 4] = ["scheduler", "state", "compile", "plan"];

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The rows of the manual's table of layers, from the top.
fn documented_layers() -> Vec<String> {
    let page = fs::read_to_string(project().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Layer |")).take_while(|line| line.starts_with('|'));
    rows.filter_map(|row| Some(row.split('`').nth(1)?.trim_end_matches('/').trim_end_matches(".rs").into())).collect()
}

fn layer_violations(source: &Crate, layers: &[String]) -> BTreeSet<String> {
    let depth = |file: &Segments| layers.iter().position(|layer| file.get(1) == Some(layer));
    let violation = |Import { from, to, written }: Import<'_>| {
        let problem = if depth(&to) < Some(depth(from)?) {
            "which is in a higher layer"
        } else if written[0] == "crate" && depth(written).is_none() {
            "and should name the layer that defines it"
        } else if PURE_LAYERS.contains(&from[1].as_str()) && to[1] == "store" {
            "and must know nothing of stores"
        } else {
            return None;
        };
        Some(format!("{} uses {}, {problem}", from.join("::"), written.join("::")))
    };
    source.imports().filter_map(violation).collect()
}

/// For each circle of files, the imports that form it.
fn circles(source: &Crate) -> Vec<BTreeSet<String>> {
    let files: Vec<_> = source.files().collect();
    let index = |file: &Segments| files.iter().position(|known| *known == file).unwrap() as u32;
    let graph = DiGraph::<(), ()>::from_edges(source.imports().map(|import| (index(import.from), index(&import.to))));
    let describe = |circle: Vec<_>| {
        let is_within = |file: &Segments| circle.contains(&index(file).into());
        let imports = source.imports().filter(|import| is_within(import.from) && is_within(&import.to));
        imports.map(|import| format!("{} -> {}", import.from.join("::"), import.to.join("::"))).collect()
    };
    tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1).map(describe).collect()
}

#[test]
fn imports_in_the_core_point_only_down() {
    let (core, layers) = (Crate::read(&project().join("arcrun-core/src")), documented_layers());
    let modules: BTreeSet<_> = core.files().filter_map(|file| file.get(1)).collect();
    assert_eq!(modules, layers.iter().collect(), "each module has a row in docs/architecture.md");
    let violations = layer_violations(&core, &layers);
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn no_files_of_another_crate_import_each_other() {
    let found = ["store", "components", "mcp", "http", "cli"]
        .map(|name| (name, circles(&Crate::read(&project().join(format!("arcrun-{name}/src"))))));
    assert!(found.iter().all(|(_, circles)| circles.is_empty()), "{found:#?}");
}

#[test]
fn the_checks_see_through_re_exports_and_macros() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod high; mod low; pub use high::{High as Renamed, self}; pub use low::Low;"),
        ("high.rs", "use crate::low::{self, Low}; pub struct High(Low); mod tests { use crate::Renamed; }"),
        ("low.rs", r#"pub struct Low; fn show() { println!("{}", crate::Renamed::NAME); }"#),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let source = Crate::read(folder.path());
    assert_eq!(
        layer_violations(&source, &["high".into(), "low".into()]),
        ["crate::low uses crate::Renamed::NAME, which is in a higher layer".into()].into()
    );
    assert_eq!(circles(&source), [["crate::high -> crate::low".into(), "crate::low -> crate::high".into()].into()]);
}
