//! What a job gets of the user's settings for package managers.

use proptest::prelude::*;
use reconvene::sandbox::ToolSettings;

use super::{jumble, seeded};

/// Each names `ours.test`, and holds `hunter2` wherever its tool would take a secret.
const FILES: [(&str, &str); 8] = [
    (
        ".npmrc",
        "; hunter2\n@us:registry=https://me:hunter2@ours.test/npm/\n//ours.test/:_authToken=hunter2\n_auth=hunter2\n",
    ),
    (".yarnrc", "registry \"https://ours.test/\"\n\"//ours.test/:_authToken\" hunter2\n"),
    (
        ".yarnrc.yml",
        "npmAuthToken: hunter2\nnpmScopes:\n  us:\n    npmRegistryServer: https://ours.test\n    npmAuthIdent: hunter2\n",
    ),
    (".bunfig.toml", "[install]\nregistry = { url = 'https://ours.test', token = 'hunter2' }\n"),
    (
        ".pip/pip.conf",
        "[global]\n  proxy = hunter2\n    hunter2\n\n  Extra_Index_URL:\n    https://hunter2@ours.test/simple\n",
    ),
    (".config/uv/uv.toml", "publish-url = 'hunter2'\n[[index]]\nurl = 'https://me:hunter2@ours.test/simple'\n"),
    (
        ".cargo/config.toml",
        "# hunter2\n[registries.us]\nindex = 'sparse+https://ours.test/'\ntoken = 'hunter2'\n[env]\nA_TOKEN = { value = 'hunter2' }\n",
    ),
    (
        ".m2/settings.xml",
        "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'>\n<!-- hunter2 -->\n\
         <servers><server><id>us</id><password>hunter2</password></server></servers>\n\
         <mirrors><mirror><id>us</id><url>https://ours.test/maven</url></mirror></mirrors>\n\
         <profiles><profile><properties><key>hunter2</key></properties></profile></profiles></settings>",
    ),
];

/// The job's file, and the hosts that it may reach.
fn given(path: &str, contents: &[u8]) -> (String, Vec<String>) {
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join(path);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, contents).unwrap();
    let settings = ToolSettings::read(home.path(), &[], &|_| None);
    let kept = settings.files.into_iter().find(|(path, _)| *path == file).unwrap_or_default().1;
    (kept.replace(home.path().to_str().unwrap(), "~"), settings.hosts.iter().map(ToString::to_string).collect())
}

#[test]
fn the_registry_is_kept_and_no_secret_is_however_the_file_was_saved() {
    let go = (".config/go/env", "GOPROXY=https://me:hunter2@ours.test,direct\nGOAUTH=hunter2\n");
    for (path, text) in FILES.into_iter().chain([go]) {
        let (kept, hosts) = given(path, text.as_bytes());
        assert!(kept.contains("https://ours.test") && !kept.contains("hunter2"), "{path}: {kept}");
        assert!(hosts.contains(&"ours.test:443".to_owned()) && !hosts.concat().contains("apache"), "{path}: {hosts:?}");
        let saved_on_windows = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"));
        assert_eq!(given(path, saved_on_windows.as_bytes()).0, kept, "{path}");
    }
}

#[test]
fn a_file_that_cannot_be_read_fails_its_tool_and_does_not_leave_it_to_the_public_registry() {
    let (kept, _) = given(".cargo/config.toml", b"[source\ntoken = 'hunter2'");
    assert!(kept.parse::<toml::Table>().is_err() && kept.contains("~/.cargo/config.toml") && !kept.contains("hunter2"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_login_in_an_address_survives_whatever_surrounds_it(
        file in 0..FILES.len(),
        text in jumble(&["registry=", "index-url = ", "npmRegistryServer: ", " https://me:hunter2@ours.test/ ", "\n", "  ", "[global]", "'"]),
    ) {
        prop_assert!(!given(FILES[file].0, &text).0.contains("hunter2"));
    }
}
