//! Parses and renders a template, as text and as a URL.

#![no_main]

use arcrun_core::internal::{Json, Path, Templates};
use arcrun_fuzz::VALUES;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let values = Json::of(&*VALUES);
    for templates in [Templates::parse(&text.into()), Templates::parse_url(text)] {
        let rendered = templates.and_then(|templates| templates.render(&values));
        if !text.contains("{{") {
            assert_eq!(rendered, Ok(Json::of(text)));
        }
    }
    _ = Path::parse(text).map(|path| path.read(&values));
});
