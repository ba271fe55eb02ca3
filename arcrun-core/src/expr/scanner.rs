//! The tokens that paths, templates and conditions share.

use crate::base::json::Json;
use crate::base::text;

pub(super) struct Scanner<'a> {
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    pub fn skip_spaces(&mut self) {
        self.rest = self.rest.trim_start();
    }

    /// Consumes `token` if it comes next, after any spaces.
    pub fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", text::cut(rest, 20)),
        }
    }

    pub fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// Text in single or double quotes, if that comes next.
    pub fn quoted(&mut self) -> Result<Option<String>, String> {
        let mut chars = self.rest.trim_start().chars();
        let Some(quote @ ('"' | '\'')) = chars.next() else { return Ok(None) };
        let mut text = String::new();
        while let Some(c) = chars.next() {
            match c {
                '\\' => match chars.next() {
                    Some('n') => text.push('\n'),
                    Some('r') => text.push('\r'),
                    Some('t') => text.push('\t'),
                    Some(plain @ ('\\' | '"' | '\'')) => text.push(plain),
                    other => text.extend(['\\'].into_iter().chain(other)),
                },
                c if c == quote => {
                    self.rest = chars.as_str();
                    return Ok(Some(text));
                }
                c => text.push(c),
            }
        }
        Err(format!("a quote ({quote}) is never closed"))
    }

    /// Quoted text, a number, `true`, `false` or `null`, if one comes next.
    pub fn scalar(&mut self) -> Result<Option<Json>, String> {
        if let Some(text) = self.quoted()? {
            return Ok(Some(Json::of(&text)));
        }
        let mut ahead = Self::new(self.rest.trim_start());
        let word = ahead.take_while(|c| text::is_name_char(c) || c == '.' || c == '+');
        let value = Json::parse(word).ok();
        if value.is_some() {
            self.rest = ahead.rest;
        }
        Ok(value)
    }
}
