//! The text of a PDF.

use pdf_oxide::PdfDocument;
use pdf_oxide::editor::DocumentInfo;
use serde_json::{Value, json};

use crate::isolation::{Remark, Remarks};

const SAVE_ANEW: &str = "open it in a viewer and save it anew, or leave it out";

pub(super) fn read(bytes: Vec<u8>, remark: &Remarks) -> Result<Value, String> {
    let damaged = |error| format!("it is not a PDF, or is damaged ({error}); {SAVE_ANEW}");
    // The reader would make do with the pages that are left.
    let last = |word: &[u8]| bytes.windows(word.len()).rposition(|found| found == word);
    if last(b"startxref").max(last(b"%%EOF")) < last(b"endobj") {
        return Err("the PDF is cut short; download or copy it again".into());
    }
    let document = PdfDocument::from_bytes(bytes).map_err(damaged)?;
    if !document.is_authenticated() {
        return Err("the PDF needs a password; save a copy without one".into());
    }
    let read = |page: usize| {
        let text = document.extract_text(page);
        let text = text.map_err(|error| format!("page {} of the PDF is damaged ({error}); {SAVE_ANEW}", page + 1))?;
        // A soft hyphen would split its word for a search.
        Ok(text.replace("\u{ad}\n", "").replace('\u{ad}', "").trim().to_owned())
    };
    let pages = (0..document.page_count().map_err(damaged)?).map(read).collect::<Result<Vec<_>, String>>()?;
    if pages.is_empty() {
        return Err(format!("the PDF has no page that can be read; {SAVE_ANEW}"));
    }
    let empty: Vec<_> =
        (1..).zip(&pages).filter(|(_, text)| text.is_empty()).map(|(page, _)| page.to_string()).collect();
    if empty.len() == pages.len() {
        remark(Remark::warning(
            "no_text",
            "the PDF has pages, and no text that can be read; if it is a scan, run OCR on it first",
        ));
    } else if !empty.is_empty() {
        remark(Remark::Note(format!("these pages have no text: {}", empty.join(", "))));
    }
    let info = document.trailer().as_dict().and_then(|trailer| document.resolve_object(trailer.get("Info")?).ok());
    let title = info.and_then(|info| DocumentInfo::from_object(&info).title).filter(|title| !title.trim().is_empty());
    Ok(json!({"text": pages.join("\n\n").trim(), "title": title, "pages": pages.len()}))
}
