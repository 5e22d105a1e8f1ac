//! The memo's Markdown as a page.

use std::mem::take;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use ratatui::text::{Line, Span};

use crate::console::theme::{ACCENT, MUTED, PLAIN, Sign};
use crate::console::widgets::Page;
use crate::stored::Verdict;
use crate::text;

/// Gives each verdict in a run of words its colour.
fn with_verdicts(words: &str, style: ratatui::style::Style) -> impl Iterator<Item = Span<'static>> {
    words.split_inclusive(' ').map(move |word| {
        let bare = word.trim_matches(|c: char| !c.is_alphabetic());
        let verdicts = [Verdict::Pass, Verdict::Borderline, Verdict::Inconclusive, Verdict::Fail];
        let verdict = verdicts.into_iter().find(|verdict| verdict.to_string() == bare);
        Span::styled(text::visible(word).into_owned(), verdict.map_or(style, |verdict| Sign::from(verdict).1.bold()))
    })
}

pub fn page(markdown: &str) -> Page {
    let mut page = Page::default();
    let (mut line, mut style) = (Line::default(), PLAIN);
    for event in Parser::new(markdown) {
        match event {
            Event::Text(words) | Event::InlineHtml(words) => line.extend(with_verdicts(&words, style)),
            Event::Code(code) => line.push_span(Span::styled(text::visible(&code).into_owned(), ACCENT)),
            Event::SoftBreak => line.push_span(" "),
            Event::HardBreak => line.push_span("\n"),
            Event::Start(Tag::Strong) => style = PLAIN.bold(),
            Event::End(TagEnd::Strong) => style = PLAIN,
            Event::Start(Tag::Paragraph | Tag::List(_)) => page.gap(),
            Event::End(TagEnd::Heading(_)) => page.heading(&take(&mut line).to_string()),
            Event::End(TagEnd::Paragraph) => page.rich(Span::default(), take(&mut line)),
            Event::End(TagEnd::Item) if line.width() > 0 => page.rich(Span::styled("• ", MUTED), take(&mut line)),
            _ => {}
        }
    }
    page
}
