//! The OpenAPI document as a page. It loads nothing from elsewhere, so it also works where there is no internet.

use std::fmt::Write;

use serde_json::Value;

const STYLE: &str = ":root{color-scheme:light dark}body{font:16px/1.5 system-ui;max-width:60rem;margin:auto;padding:1rem}\
    details{border-top:1px solid #8884;padding:.5rem 0}summary{cursor:pointer}code{font-weight:600;overflow-wrap:anywhere}\
    pre{background:#8882;padding:.75rem;white-space:pre-wrap}h3{font-size:1rem;margin-bottom:0}";

pub(crate) fn page(document: &Value) -> String {
    let mut page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>arcrun's HTTP API</title><style>{STYLE}</style><h1>arcrun's HTTP API</h1>\
         <p>Version {}. Send a key as <code>Authorization: Bearer ak_…</code>. \
         Programs can read this page as <a href=openapi.json>openapi.json</a>.</p>",
        escaped(&document["info"]["version"])
    );
    for (path, methods) in members(&document["paths"]) {
        for (method, operation) in members(methods) {
            let _ = write_operation(&mut page, &format!("{} {path}", method.to_uppercase()), operation, document);
        }
    }
    page
}

fn write_operation(page: &mut String, line: &str, operation: &Value, document: &Value) -> std::fmt::Result {
    let resolved = |part: &Value| {
        part["$ref"].as_str().and_then(|at| document.pointer(at.strip_prefix('#')?)).unwrap_or(part).clone()
    };
    write!(page, "<details><summary><code>{line}</code> {}</summary>", escaped(&operation["summary"]))?;
    if let Some(scope) = operation.get("x-scope") {
        write!(page, "<p>It needs a key with at least the scope <code>{}</code>.</p>", escaped(scope))?;
    }
    for parameter in operation["parameters"].as_array().into_iter().flatten().map(resolved) {
        let [name, place, meaning] = ["name", "in", "description"].map(|key| escaped(&parameter[key]));
        write!(page, "<p><code>{name}</code> in the {place}. {meaning}</p>")?;
    }
    let answers = members(&operation["responses"]).map(|(status, answer)| (format!("Answer: {status}"), answer));
    for (title, part) in operation.get("requestBody").map(|body| ("Body".into(), body)).into_iter().chain(answers) {
        let part = resolved(part);
        write!(page, "<h3>{title}</h3><p>{}</p>", escaped(&part["description"]))?;
        for (media_type, content) in members(&part["content"]) {
            let schema = content.get("schema").map(|schema| format!(" {schema:#}")).unwrap_or_default();
            write!(page, "<pre>{}</pre>", escaped(&format!("{media_type}{schema}").into()))?;
        }
    }
    write!(page, "</details>")
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn escaped(text: &Value) -> String {
    text.as_str().unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;")
}
