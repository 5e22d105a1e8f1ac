//! Plays a simulated user, whose own messages are the assistant turns of its requests.

use super::answer_text::sentences;
use super::random::SeededRandom;
use super::request::ReceivedRequest;
use crate::chat::Role;
use crate::text;

const FOLLOW_UPS: [&str; 3] =
    ["Could you check that for me?", "What would the next step be?", "Is there anything else that I need to do?"];
const CHANCE_OF_ENDING: f64 = 0.6;
const MOST_MESSAGES: usize = 3;

/// `until` is the phrase that ends the conversation.
pub(super) fn user_message(request: &ReceivedRequest, until: Option<&str>, random: &mut SeededRandom) -> String {
    let sent = request.texts(Role::Assistant).count();
    if sent == 0 {
        let instructions = request.texts(Role::System).flat_map(sentences);
        let goal =
            instructions.filter(|line| until.is_none_or(|until| !line.contains(until))).max_by_key(|line| line.len());
        return format!(
            "Hello, I need help with this. {} (Simulated user.)",
            text::one_line(goal.unwrap_or_default(), 300)
        );
    }
    match until.filter(|_| sent >= MOST_MESSAGES || random.chance(CHANCE_OF_ENDING)) {
        Some(until) => format!("{until} Thank you, that is all."),
        None => format!("{} (Simulated user.)", random.pick(&FOLLOW_UPS)),
    }
}
