//! SSH signatures of a gate's evidence, in the format of `ssh-keygen -Y sign`.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use ssh_key::{Algorithm, HashAlg, PublicKey, SshSig};

use crate::digest::Digest;
use crate::{secrets, text};

/// Keeps a signature made for a commit or a file from counting here, and the other way round.
const NAMESPACE: &str = "holdpoint";

/// What `echo` puts after the hash in a Unix shell, PowerShell and cmd, and what `printf` does.
const ENDINGS: [&str; 4] = ["\n", "\r\n", " \r\n", ""];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("ssh-keygen made no signature: {0}")]
    NotSigned(String),
    #[error("this is not an SSH signature; give all of it, from `-----BEGIN SSH SIGNATURE-----` to the END line")]
    Unreadable,
    #[error("the signing key {0} is not one of the campaign's `ratifiers`")]
    NotRatifier(String),
    #[error("the signature by {who} is not of this evidence; sign again with: {command}")]
    OtherEvidence { who: String, command: String },
}

/// Reads one of a campaign's `ratifiers`. The error gives the cause.
pub fn ratifier(line: &str) -> Result<PublicKey, String> {
    let key = PublicKey::from_openssh(line.trim()).map_err(|_| "it is not an OpenSSH public key")?;
    match key.algorithm() {
        Algorithm::Ed25519 | Algorithm::SkEd25519 => Ok(key),
        other => Err(format!("it is a key of type {other}, and only Ed25519 keys can ratify")),
    }
}

/// The line with which an approver signs on a machine that has only OpenSSH.
pub fn command(evidence: &Digest) -> String {
    format!("echo {evidence} | ssh-keygen -Y sign -n {NAMESPACE} -f ~/.ssh/id_ed25519")
}

/// Signs through `ssh-keygen`, which asks for any passphrase on the terminal and reaches agents and hardware keys.
pub fn sign(key_file: &Path, evidence: &Digest) -> Result<String, SignatureError> {
    let run = || {
        let (message, mut writer) = std::io::pipe()?;
        writer.write_all(format!("{evidence}\n").as_bytes())?;
        drop(writer);
        let mut keygen = secrets::command("ssh-keygen");
        keygen.args(["-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key_file).stdin(Stdio::from(message)).output()
    };
    let output = run().map_err(|error| SignatureError::NotSigned(format!("{error}; install OpenSSH 8.1 or later")))?;
    if !output.status.success() {
        return Err(SignatureError::NotSigned(text::one_line(&String::from_utf8_lossy(&output.stderr), 300)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Who signed the evidence: the comment and fingerprint of their key among `ratifiers`.
pub fn verify(ratifiers: &[String], evidence: &Digest, armored: &str) -> Result<String, SignatureError> {
    // Mail and chat indent lines and put others around them.
    let lines = armored.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut block: Vec<_> = lines.skip_while(|line| !line.starts_with("-----BEGIN")).collect();
    block.truncate(block.iter().position(|line| line.starts_with("-----END")).map_or(0, |end| end + 1));
    let signature = SshSig::from_pem(block.join("\n")).map_err(|_| SignatureError::Unreadable)?;

    let fingerprint = signature.public_key().fingerprint(HashAlg::Sha256).to_string();
    let mut keys = ratifiers.iter().filter_map(|line| ratifier(line).ok());
    let Some(key) = keys.find(|key| key.key_data() == signature.public_key()) else {
        return Err(SignatureError::NotRatifier(fingerprint));
    };
    let who = text::one_line(&format!("{} {fingerprint}", key.comment()), 200);
    let signs = |ending: &&str| key.verify(NAMESPACE, format!("{evidence}{ending}").as_bytes(), &signature).is_ok();
    if ENDINGS.iter().any(signs) {
        Ok(who)
    } else {
        Err(SignatureError::OtherEvidence { who, command: command(evidence) })
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    /// Runs a shell line as someone whose home is `home`.
    fn shell(home: &Path, line: &str) -> String {
        let output = secrets::command("sh").args(["-c", line]).env("HOME", home).current_dir(home).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn approver(kind: &str) -> (tempfile::TempDir, [String; 1]) {
        let home = tempfile::tempdir().unwrap();
        let line = format!("mkdir .ssh; ssh-keygen -q -t {kind} -N '' -C approver -f .ssh/id_{kind}; cat .ssh/*.pub");
        let key = shell(home.path(), &line);
        (home, [key])
    }

    #[test]
    fn the_printed_line_and_our_own_signing_agree_with_openssh() {
        let ((home, ratifiers), evidence) = (approver("ed25519"), Digest::of("evidence"));
        let armored = shell(home.path(), &command(&evidence));
        assert_eq!(sign(&home.path().join(".ssh/id_ed25519"), &evidence).unwrap(), armored);
        let fingerprint = shell(home.path(), "ssh-keygen -l -f .ssh/id_ed25519 | cut -d ' ' -f 2");
        let who = format!("approver {}", fingerprint.trim());
        assert_eq!(verify(&ratifiers, &evidence, &armored).unwrap(), who);
        let mailed = format!("Approved:\r\n\r\n  {}Regards", armored.replace('\n', "\r\n  "));
        assert_eq!(verify(&ratifiers, &evidence, &mailed).unwrap(), who);
    }

    #[test]
    fn only_a_ratifier_signing_this_evidence_for_holdpoint_counts() {
        let ((home, ratifiers), evidence) = (approver("ed25519"), Digest::of("evidence"));
        let armored = shell(home.path(), &command(&evidence));
        let for_git = shell(home.path(), &command(&evidence).replace("-n holdpoint", "-n git"));
        assert!(matches!(verify(&ratifiers, &evidence, &for_git), Err(SignatureError::OtherEvidence { .. })));
        assert!(matches!(
            verify(&ratifiers, &Digest::of("other"), &armored),
            Err(SignatureError::OtherEvidence { .. })
        ));
        assert!(matches!(verify(&approver("ed25519").1, &evidence, &armored), Err(SignatureError::NotRatifier(_))));
        assert_eq!(verify(&ratifiers, &evidence, &armored[..100]), Err(SignatureError::Unreadable));
        assert!(matches!(sign(&home.path().join("absent"), &evidence), Err(SignatureError::NotSigned(_))));
    }

    #[test]
    fn a_key_that_could_never_ratify_is_refused() {
        assert!(ratifier(&approver("ecdsa").1[0]).is_err());
        assert!(ratifier("ssh-ed25519 AAAA").is_err());
    }
}
