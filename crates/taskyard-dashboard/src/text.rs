//! Shows what came from a job as text: never as markup, and with no character that hides itself or
//! turns its neighbours round.

use std::fmt::{self, Display, Write};

use askama::filters::{Escaper, Html, HtmlSafe};

/// The most characters of a value that a page shows.
const BLOCK: usize = 20_000;
/// The most that a table's cell or a sentence shows.
const LINE: usize = 120;

/// HTML for a piece of text, cut to a length that a page can bear.
pub(crate) struct Text<'a> {
    shown: &'a str,
    pub is_cut: bool,
    has_lines: bool,
}

pub(crate) fn line(text: &str) -> Text<'_> {
    Text::new(text, LINE, false)
}

pub(crate) fn block(text: &str) -> Text<'_> {
    Text::new(text, BLOCK, true)
}

/// The first line of a failure's cause, say.
pub(crate) fn first_line(text: &str) -> Text<'_> {
    line(text.trim_start().lines().next().unwrap_or_default())
}

/// For where there can be no elements: a title, an attribute or an option. It is not yet HTML.
pub(crate) fn plain(text: &str) -> String {
    let text = line(text);
    let visible = |c: char| if is_unseen(c) { c.escape_default().to_string() } else { c.into() };
    text.shown.chars().map(visible).chain(text.is_cut.then(|| "…".into())).collect()
}

impl<'a> Text<'a> {
    fn new(text: &'a str, most: usize, has_lines: bool) -> Self {
        let end = text.char_indices().nth(most).map_or(text.len(), |(index, _)| index);
        Self { shown: &text[..end], is_cut: end < text.len(), has_lines }
    }
}

/// Controls, marks of direction and characters without width. Joiners are part of many scripts.
fn is_unseen(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}')
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<bdi dir=\"ltr\">")?;
        let mut chars = self.shown.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\r' if self.has_lines && chars.peek() == Some(&'\n') => {}
                '\n' | '\t' if self.has_lines => f.write_char(c)?,
                _ if is_unseen(c) => {
                    write!(f, "<span class=\"unseen\">{}</span>", c.escape_default())?
                }
                _ => Html.write_escaped_char(&mut *f, c)?,
            }
        }
        f.write_str(if self.is_cut { "…</bdi>" } else { "</bdi>" })
    }
}

impl HtmlSafe for Text<'_> {}

/// Lays out as much of a JSON text as a [`block`] shows. Parsing and printing it would change its
/// numbers and escapes.
pub(crate) fn indented(json: &str) -> String {
    const DEEPEST: usize = 20;
    let (mut out, mut depth, mut last) = (String::new(), 0usize, ' ');
    let (mut is_in_string, mut is_escaped) = (false, false);
    let mut chars = json.chars();
    while let Some(c) = chars.next().filter(|_| out.len() <= 4 * BLOCK) {
        if is_in_string {
            is_in_string = is_escaped || c != '"';
            is_escaped = !is_escaped && c == '\\';
        } else if c.is_ascii_whitespace() {
            continue;
        } else {
            let (has_opened, closes) = (matches!(last, '{' | '['), matches!(c, '}' | ']'));
            depth = (depth + usize::from(has_opened)).saturating_sub(closes.into());
            if has_opened != closes || last == ',' {
                out.push('\n');
                out.push_str(&"  ".repeat(depth.min(DEEPEST)));
            } else if last == ':' {
                out.push(' ');
            }
            (last, is_in_string) = (c, c == '"');
        }
        out.push(c);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_gains_only_white_space() {
        let json = r#"{"a":[1e400, {}],"b\"{,":"\\","c":[ ]}"#;
        let expected =
            "{\n  \"a\": [\n    1e400,\n    {}\n  ],\n  \"b\\\"{,\": \"\\\\\",\n  \"c\": []\n}";
        assert_eq!(indented(json), expected);
    }

    #[test]
    fn json_that_is_not_laid_out_whole_shows_as_cut() {
        for json in ["[".repeat(1 << 20), format!("\"{}\"", "𝄞".repeat(BLOCK))] {
            let laid_out = indented(&json);
            assert!(laid_out.len() < 5 * BLOCK && block(&laid_out).is_cut);
        }
    }

    #[test]
    fn only_a_block_keeps_its_lines() {
        assert_eq!(block("a\r\n\t<").to_string(), "<bdi dir=\"ltr\">a\n\t&#60;</bdi>");
        assert_eq!(
            line("\n").to_string(),
            r#"<bdi dir="ltr"><span class="unseen">\n</span></bdi>"#
        );
        assert_eq!(plain("é\u{202e}\0"), r"é\u{202e}\u{0}");
    }
}
