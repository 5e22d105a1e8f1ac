//! What a run makes of a provider's errors and of keys.

use crate::rig::*;

#[test]
fn a_plain_run_says_once_why_its_calls_fail() {
    let study = Study::answering(|_| Some(Answer::error(400, "temperature is not supported")));
    study.save(&study.campaign(10));
    let said = study.run(&[], HALTED).said;
    assert_eq!(said.matches("a call to writer failed: HTTP 400: temperature is not supported").count(), 1, "{said}");
}

#[test]
fn a_key_from_a_dotenv_is_used_and_stays_out_of_the_run_when_a_reply_echoes_it() {
    let mut study = Study::answering(|asked| (asked.model == "writer").then(|| Answer::text(&format!("It is {KEY}."))));
    study.env.remove("TEST_KEY");
    study.write(".env", format!("\u{feff}export TEST_KEY=\"{KEY}\"\r\n"));
    study.save(&study.campaign(1));
    study.run(&[], DONE);
    assert_eq!(study.column("/answer"), ["It is [redacted]."]);
    assert!(!readable(&study.folder.join("runs/study/journal.sqlite")).contains(KEY));
}

#[test]
fn a_proxy_is_not_used_for_loopback() {
    let (mut study, proxy) = (Study::new(), Provider::start(|_| None));
    study.env.insert("HTTP_PROXY".into(), proxy.url().trim_end_matches("/v1").into());
    study.save(&study.campaign(1));
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), proxy.requests()), (2, 0));
}
