//! What a reply's headers say, as values for a workflow.

use std::sync::LazyLock;

use arcrun_core::internal::{Json, header_text};
use percent_encoding::percent_decode_str;
use regex::Regex;
use reqwest::header::{self, HeaderMap, HeaderValue};
use serde_json::Map;
use url::Url;

static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<([^>]*)>((?:[^",]|"(?:[^"\\]|\\.)*")*)"#));
static PARAMETER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#";\s*([^\s=;]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))"#));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed, and a test uses each")
}

pub(super) fn text(value: &HeaderValue) -> String {
    header_text(value.as_bytes())
}

/// By lower-case name. The values of a repeated header are joined.
pub(super) fn all(headers: &HeaderMap) -> Json {
    let joined = |name| headers.get_all(name).iter().map(text).collect::<Vec<_>>().join(", ");
    Json::mapping(headers.keys().map(|name| (name.as_str(), Json::of(&joined(name)))))
}

pub(super) fn cookies(headers: &HeaderMap) -> Json {
    Json::list(headers.get_all(header::SET_COOKIE).iter().map(|cookie| Json::of(&text(cookie))))
}

/// The first target of each relation, as a whole URL.
pub(super) fn links(headers: &HeaderMap, base: &Url) -> Json {
    let mut links = Map::new();
    for header in headers.get_all(header::LINK).iter().map(text) {
        for (_, [target, parameters]) in LINK.captures_iter(&header).map(|link| link.extract()) {
            let resolved = Url::parse(target).err().and_then(|_| base.join(target).ok());
            for relation in parameter(parameters, "rel").unwrap_or_default().split_whitespace() {
                links.entry(relation.to_lowercase()).or_insert(resolved.as_ref().map_or(target, Url::as_str).into());
            }
        }
    }
    Json::of(&links)
}

/// From `Content-Disposition`, or else from the URL. It has no folder, so it is safe to put in a path.
pub(super) fn file_name(headers: &HeaderMap, url: &Url) -> Option<String> {
    let decoded = |text: &str| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let offered = headers.get(header::CONTENT_DISPOSITION).map(text).and_then(|disposition| {
        let extended = parameter(&disposition, "filename*").and_then(|value| decoded(value.splitn(3, '\'').nth(2)?));
        extended.or_else(|| Some(parameter(&disposition, "filename")?.replace("\\\"", "\"")))
    });
    let path = offered.or_else(|| decoded(url.path_segments()?.next_back()?))?;
    path.rsplit(['/', '\\']).next().filter(|name| !matches!(*name, "" | "." | "..")).map(Into::into)
}

fn parameter<'a>(parameters: &'a str, name: &str) -> Option<&'a str> {
    let found = PARAMETER.captures_iter(parameters).find(|found| found[1].eq_ignore_ascii_case(name))?;
    Some(found.get(2).or(found.get(3))?.as_str().trim())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn one(name: header::HeaderName, value: &str) -> HeaderMap {
        HeaderMap::from_iter([(name, value.parse().unwrap())])
    }

    #[test]
    fn links_are_found_by_relation_and_resolved() {
        let header = r#"<?page=2,3>; title="a, b; rel=x"; REL="next Last", <https://b.example>;rel=up, <z>; rel=next"#;
        let links = links(&one(header::LINK, header), &"https://a.example/list".parse().unwrap());
        let next = "https://a.example/list?page=2,3";
        assert_eq!(links.to_value(), json!({"next": next, "last": next, "up": "https://b.example"}));
    }

    #[test]
    fn a_file_name_has_no_folder() {
        for (disposition, name) in [
            ("inline", Some("a b.png")),
            (r#"attachment; filename="../../x; y.pdf""#, Some("x; y.pdf")),
            ("attachment; filename=tea.pdf; filename*=UTF-8''%E8%8C%B6.pdf", Some("茶.pdf")),
            ("attachment; filename=..", None),
        ] {
            let url = "https://a.example/x/a%20b.png?v=1".parse().unwrap();
            assert_eq!(file_name(&one(header::CONTENT_DISPOSITION, disposition), &url).as_deref(), name);
        }
    }
}
