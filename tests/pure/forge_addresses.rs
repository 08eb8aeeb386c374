//! Which repositories live on a forge.

use reconvene::forge::{Forge, ForgeAddress};

use crate::harness::{assert_contains, json, seeds};

fn forge(flag: &str) -> Forge {
    Forge::new(flag.parse().unwrap(), "a-token").unwrap()
}

fn holds(forge: &Forge, repo: &str) -> bool {
    forge.project(&repo.parse().unwrap()).is_some()
}

#[test]
fn a_forge_is_written_as_it_is_read_and_knows_its_api() {
    for (flag, rest) in [
        ("github=https://github.com", "https://api.github.com/"),
        ("github=https://team.ghe.com", "https://api.team.ghe.com/"),
        ("github=https://code.example:8443", "https://code.example:8443/api/v3"),
        ("gitea=http://code.example/git", "http://code.example/git/api/v1"),
        ("forgejo=https://code.example", "https://code.example/api/v1"),
    ] {
        let address: ForgeAddress = flag.parse().unwrap();
        assert_eq!((json!(address), address.rest_url().as_str()), (json!(flag), rest));
        assert_eq!(serde_json::from_value::<ForgeAddress>(json!(flag)).unwrap(), address);
    }
    assert_eq!(forge("github=https://github.com").address().graphql_url().as_str(), "https://api.github.com/graphql");
}

#[test]
fn a_bad_forge_or_token_is_explained_without_being_repeated() {
    for (flag, cure) in [
        ("https://secret@github.com", "KIND=URL"),
        ("secret=https://code.example", "github, gitea or forgejo"),
        ("gitea=code.example", "front page"),
        ("gitea=ssh://code.example", "front page"),
        ("gitea=https://code.example?token=secret", "front page"),
        ("gitea=https://secret@code.example", "RECONVENE_FORGE_TOKEN"),
        ("gitea=https://:secret@code.example", "RECONVENE_FORGE_TOKEN"),
        ("github=https://api.github.com", "front page"),
        ("github=https://github.com/team/project", "front page"),
        ("github=http://github.com", "front page"),
    ] {
        let error = flag.parse::<ForgeAddress>().unwrap_err().to_string();
        assert!(error.contains(cure) && !error.contains("secret"), "{flag}: {error}");
    }
    for token in ["", " \n", "Bearer secret"] {
        let error = Forge::new("gitea=http://code.example".parse().unwrap(), token).err().unwrap();
        assert_contains(error, "RECONVENE_FORGE_TOKEN");
    }
}

#[test]
fn only_a_repository_on_the_forge_is_its_project() {
    let github = forge("github=https://github.com");
    for (repo, is_here) in [
        ("git@github.com:team/project.git", true),
        ("ssh://git@ssh.github.com:443/team/project", true),
        ("https://www.github.com:443/team/project/", true),
        ("https://github.com:8443/team/project", false),
        ("https://github.com@code.example/team/project", false),
        ("https://github.com/team", false),
        ("https://github.com/team/.git", false),
        ("https://github.com/team/...git", false),
        ("https://github.com/team/a%2Fb", false),
        ("https://github.com/team/project/pulls", false),
        ("/github.com/team/project", false),
        ("file:///github.com/team/project", false),
    ] {
        assert_eq!(holds(&github, repo), is_here, "{repo}");
    }
    assert!(holds(&forge("gitea=http://[::1]:3000"), "ssh://git@[::1]/team/project.git"));
}

#[test]
fn every_spelling_of_an_address_is_known_and_no_near_miss_is() {
    for seed in seeds("FORGE_ADDRESS_SEEDS", 500) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut one_of = |choices: &[&'static str]| random.choice(choices.iter().copied()).unwrap();
        let (port, under) = (one_of(&["", ":3000"]), one_of(&["", "/git", "/tools/git"]));
        let forge = forge(&format!("gitea=http://code.example{port}{under}{}", one_of(&["", "/"])));
        let host = one_of(&["code.example", "Code.EXAMPLE"]);
        let path =
            [one_of(&["team/", "Team/"]), one_of(&["a", "a.b-c"]), one_of(&["", ".git", ".GIT", ".git/"])].concat();
        let start = one_of(&["http://", "https://", "https://user:password@"]);
        let spellings = |host: &str| {
            [
                format!("{start}{host}{port}{}/{path}", under.to_uppercase()),
                format!("ssh://git@{host}:2222/{path}"),
                format!("git@{host}:{path}"),
                format!("{host}:/{path}"),
            ]
        };
        let other_host = one_of(&["code.example.test", "my-code.example", "a.code.example", "example"]);
        let elsewhere = [format!("{start}{host}:3001{under}/{path}"), format!("{start}{host}{port}{under}/x/{path}")];
        for repo in spellings(host) {
            assert!(holds(&forge, &repo), "seed {seed}: {repo}");
        }
        for repo in spellings(other_host).into_iter().chain(elsewhere) {
            assert!(!holds(&forge, &repo), "seed {seed}: {repo}");
        }
        assert_eq!(holds(&forge, &format!("{start}{host}{port}/{path}")), under.is_empty(), "seed {seed}");
    }
}
