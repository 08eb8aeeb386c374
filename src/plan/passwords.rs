//! Passwords in addresses: taking them out for git, and keeping them out of all that is shown.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use url::Url;

use super::RepoAddress;

pub struct Login {
    /// The scheme, the host and the port.
    pub server: String,
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

impl RepoAddress {
    /// What an HTTP address holds before its `@`.
    pub fn login(&self) -> Option<Login> {
        let url = Url::parse(self.as_str()).ok().filter(has_http_login)?;
        let [user, password] =
            [url.username(), url.password().unwrap_or("")].map(|it| percent_decode_str(it).collect());
        Some(Login { server: url.origin().ascii_serialization(), user, password })
    }
}

fn has_http_login(url: &Url) -> bool {
    url.scheme().starts_with("http") && (!url.username().is_empty() || url.password().is_some())
}

/// An address fit for logs and pages. Over HTTP the user name goes too, since tokens are often put there.
pub fn without_password(address: &str) -> String {
    let Ok(mut url) = Url::parse(address) else { return without_passwords(address) };
    let hide_user = has_http_login(&url);
    if url.password().is_none() && !hide_user {
        return address.to_owned();
    }
    let _ = url.set_password(None);
    if hide_user {
        let _ = url.set_username("");
    }
    url.into()
}

/// Any text, such as a refused message, less the logins in its addresses. They need not be well formed: a password
/// with a character that should have been escaped is a usual cause of the refusal.
pub fn without_passwords(text: &str) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        let (slashes, any) = (r"(?:\\?/){2}", r#"(?:[^"\\\n]|\\.)"#);
        let forms = [
            // A whole value, in which the password may even hold spaces.
            format!(r#"((?:^|"repo"\s*:\s*")[a-z+]+:{slashes})[^\s"/:]*:{any}*@"#),
            format!(r#"([a-z]:{slashes})[^\s"/:]*:[^\s"]*@"#),
            format!(r#"(https?:{slashes})[^\s"/]*@"#),
            r#"(^|"repo"\s*:\s*")[^\s"/:]+:[^\s"/]*@"#.to_owned(),
        ];
        Regex::new(&format!("(?i){}", forms.join("|"))).expect("it is valid")
    });
    let kept = |found: &Captures| found.iter().skip(1).flatten().map(|part| part.as_str()).collect::<String>();
    if text.contains('@') { LOGIN.replace_all(text, kept).into_owned() } else { text.to_owned() }
}
