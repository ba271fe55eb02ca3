//! Parses and renders a template, as text and as a URL.

#![no_main]

use arcrun_core::internal::{Json, Path, Templates};
use arcrun_fuzz::VALUES;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for templates in [Templates::parse(&text.into()), Templates::parse_url(text)] {
        let rendered = templates.and_then(|templates| templates.render(&VALUES));
        if !text.contains("{{") {
            assert_eq!(rendered, Ok(text.into()));
        }
    }
    _ = Path::parse(text).map(|path| path.read(&Json::of(&*VALUES)));
});
