//! The text of a page as a reader sees it. Headings, tables and deleted text are written as in Markdown.

use scraper::{ElementRef, Html, Node};
use serde_json::{Value, json};

use super::markdown;
use crate::formats::Content;

const UNSEEN: &str = "head script style noscript template svg iframe";
const PARAGRAPHS: &str = "p div section article header footer main nav aside blockquote pre table ul ol dl form figure details fieldset address hr h1 h2 h3 h4 h5 h6";
const LINES: &str = "br li tr dt dd caption figcaption summary legend option";
/// A table that holds one of these only lays out the page, as in most mail.
const LAYOUT: &str = "table h1 h2 h3 pre";
const DECLARED_ENCODING: &str = r#"(?i-u)(?:<meta[^>]+charset|^<\?xml[^>]+encoding)\s*=\s*["']?([a-z0-9._:-]+)"#;
const SOFT_HYPHEN: char = '\u{ad}';
/// The most cells that the spans of one table may add.
const MOST_SPANNED: usize = 1 << 20;

fn is_among(names: &str, element: ElementRef<'_>) -> bool {
    names.split(' ').any(|name| name == element.value().name())
}

pub(super) fn read(content: Content) -> Result<Value, String> {
    // A page that was saved anew as UTF-8 often keeps its old declaration.
    let is_utf8 = |bytes: &[u8]| !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
    let html = content.decode(|bytes| Content::label_in(bytes, DECLARED_ENCODING).filter(|_| !is_utf8(bytes)))?;
    let page = Html::parse_document(&html);
    let first = |name: &str| {
        let found = page.root_element().descendent_elements().find(|element| element.value().name() == name)?;
        Some(found.text().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" "))
            .filter(|text| !text.is_empty())
    };
    Ok(json!({"text": text_of(page.root_element())?, "title": first("title").or_else(|| first("h1"))}))
}

/// Walks without recursion, since a page may nest as deep as it likes.
fn text_of(root: ElementRef<'_>) -> Result<String, String> {
    let (mut text, mut open_pre) = (String::new(), 0);
    // Each node with whether its children have been read.
    let mut unread = vec![(*root, false)];
    while let Some((node, is_end)) = unread.pop() {
        match (node.value(), ElementRef::wrap(node)) {
            (Node::Text(words), _) if open_pre > 0 => text += words,
            (Node::Text(words), _) => {
                words.chars().filter(|c| *c != SOFT_HYPHEN).for_each(|c| push_collapsing(&mut text, c))
            }
            (_, Some(element)) if is_among(UNSEEN, element) => continue,
            (_, Some(element)) if !is_end && is_a_table_of_data(element) => {
                mark_boundary(&mut text, element, false);
                text += &table(element)?;
                mark_boundary(&mut text, element, true);
                continue;
            }
            (_, Some(element)) => {
                mark_boundary(&mut text, element, is_end);
                open_pre += i32::from(element.value().name() == "pre") * if is_end { -1 } else { 1 };
            }
            _ => {}
        }
        if !is_end && !node.value().is_text() {
            unread.push((node, true));
            unread.extend(node.children().rev().map(|child| (child, false)));
        }
    }
    Ok(text.trim().into())
}

fn children<'a>(element: ElementRef<'a>, names: &'a str) -> impl Iterator<Item = ElementRef<'a>> {
    element.child_elements().filter(move |child| is_among(names, *child))
}

fn rows(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    ["thead", "tbody", "tfoot"]
        .into_iter()
        .flat_map(move |name| children(table, name))
        .flat_map(|part| children(part, "tr"))
}

fn is_a_table_of_data(element: ElementRef<'_>) -> bool {
    element.value().name() == "table"
        && element.attr("role") != Some("presentation")
        && !element.descendent_elements().skip(1).any(|inner| is_among(LAYOUT, inner))
        && rows(element).any(|row| children(row, "td th").nth(1).is_some())
}

/// A cell that spans others leaves them empty, so that every value stays in its column.
fn table(table: ElementRef<'_>) -> Result<String, String> {
    let (mut grid, mut spanned) = (Vec::new(), 0);
    // For each column, the first row that no cell from above covers.
    let mut free_from: Vec<usize> = Vec::new();
    for (number, row) in rows(table).enumerate() {
        let mut cells = Vec::new();
        for cell in children(row, "td th") {
            while free_from.get(cells.len()).is_some_and(|free| *free > number) {
                cells.push(String::new());
                spanned += 1;
            }
            let span =
                |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1_usize).clamp(1, 1_000);
            let columns = cells.len()..cells.len() + span("colspan");
            spanned += columns.len() - 1;
            if spanned > MOST_SPANNED {
                return Err(format!("the cells of a table span more than {MOST_SPANNED} others; leave it out"));
            }
            free_from.resize(free_from.len().max(columns.end), 0);
            free_from[columns.clone()].fill(number + span("rowspan"));
            cells.push(text_of(cell)?);
            cells.resize(columns.end, String::new());
        }
        grid.push(cells);
    }
    let captions = children(table, "caption").map(text_of);
    Ok(captions.chain([markdown::table(&grid)]).collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

fn push_collapsing(text: &mut String, c: char) {
    if !c.is_ascii_whitespace() {
        text.push(c);
    } else if !text.ends_with([' ', '\n']) {
        text.push(' ');
    }
}

fn mark_boundary(text: &mut String, element: ElementRef<'_>, is_end: bool) {
    let line_ends = if is_among(PARAGRAPHS, element) { 2 } else { usize::from(is_among(LINES, element)) };
    if line_ends > 0 {
        text.truncate(text.trim_end_matches(' ').len());
        let present = text.chars().rev().take(line_ends).take_while(|c| *c == '\n').count();
        *text += &"\n".repeat(line_ends - present);
    }
    match element.value().name().as_bytes() {
        [b'h', level @ b'1'..=b'6'] if !is_end => *text += &format!("{} ", "#".repeat(usize::from(level - b'0'))),
        b"sup" if !is_end && is_a_power(element) => text.push('^'),
        b"sub" if !is_end && text.ends_with(|c: char| c.is_ascii_digit()) => text.push('_'),
        b"del" => *text += "~~",
        b"button" | b"label" if !is_end && follows_a_control(element) => push_collapsing(text, ' '),
        b"td" | b"th" => push_collapsing(text, ' '),
        _ => {}
    }
}

fn follows_a_control(element: ElementRef<'_>) -> bool {
    element.prev_sibling().and_then(ElementRef::wrap).is_some_and(|before| is_among("button label input", before))
}

/// Unlike the ending of `1st` or the mark of a footnote, it would change the number or the name that it follows.
fn is_a_power(raised: ElementRef<'_>) -> bool {
    let text = raised.text().next().unwrap_or_default().trim();
    text.starts_with(|c: char| c.is_alphanumeric() || "+-−".contains(c)) && !matches!(text, "st" | "nd" | "rd" | "th")
}
