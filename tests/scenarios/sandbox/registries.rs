//! Real package managers, with a company's registry whose files are on a second host.

use super::internet::Internet;
use super::*;

/// Any package that is asked for, with nothing in it but a mark.
fn company_registry(world: &World) -> Internet {
    let folder = world.folder().to_owned();
    Internet::serving(move |address| {
        let archive = |script: &str, name: &str| {
            Some(clean_command("python3", &folder).args(["-c", script, name]).output().ok()?.stdout)
        };
        match address.trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["npm.company.test", name] => {
                let version = json!({ "name": name, "version": "2.1.3", "dist": { "tarball": format!("http://tarballs.company.test/{name}/it.tgz") } });
                Some(
                    json!({ "name": name, "dist-tags": { "latest": "2.1.3" }, "versions": { "2.1.3": version } })
                        .to_string()
                        .into(),
                )
            }
            ["tarballs.company.test", name, _] => archive(TARBALL, name),
            ["pypi.company.test", "simple", name] => Some(
                format!(
                    "<!DOCTYPE html><a href='http://wheels.company.test/{name}/{name}-1.17.0-py3-none-any.whl'>it</a>"
                )
                .into(),
            ),
            ["wheels.company.test", name, _] => archive(WHEEL, name),
            _ => None,
        }
    })
}

const TARBALL: &str = r#"
import io, json, sys, tarfile
text = json.dumps({"name": sys.argv[1], "version": "2.1.3", "description": "ours"}).encode()
with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as archive:
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(text)
    archive.addfile(entry, io.BytesIO(text))
"#;

const WHEEL: &str = r#"
import sys, zipfile
name = sys.argv[1]
with zipfile.ZipFile(sys.stdout.buffer, "w") as archive:
    archive.writestr(f"{name}.py", "ours = 1")
    archive.writestr(f"{name}-1.17.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.17.0\n")
    archive.writestr(f"{name}-1.17.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    archive.writestr(f"{name}-1.17.0.dist-info/RECORD", "")
"#;

fn path_with_node(world: &World) -> String {
    format!(
        "{}/bin:{}:/usr/bin:/bin",
        world.folder().display(),
        which::which("node").unwrap().parent().unwrap().display()
    )
}

#[test]
fn a_first_dependency_comes_from_the_users_registry_which_is_asked_for_once_and_gets_no_token() {
    let mut world = World::without_worker();
    let (internet, path) = (company_registry(&world), path_with_node(&world));
    home(&world)
        .write(".npmrc", "\u{feff}registry = http://npm.company.test/\r\n//npm.company.test/:_authToken=hunter3\r\n");
    home(&world)
        .write(".config/pip/pip.conf", "[global]\ntrusted-host =\n  pypi.company.test\n  wheels.company.test\n");
    let start = |world: &mut World| {
        internet.start_worker(world, |worker| {
            worker.env("PATH", &path).env("PIP_INDEX_URL", "http://me:hunter3@pypi.company.test/simple")
        })
    };
    let installs = |name: &str| {
        one_turn(&format!(
            r#"cd /tmp; echo {{}} > package.json; npm install --no-audit {name}; grep ours node_modules/{name}/package.json
            python3 -m pip install --target here {name}; grep ours here/{name}.py; (env; cat ~/.npmrc) > "$SHARED/seen""#
        ))
    };
    start(&mut world);
    passes_at_once(&world.submit(&[&one_turn("true")]));
    assert_eq!(internet.heard(), "", "nothing is asked before a job needs it");

    assert_eq!(passes_at_once(&world.submit(&[&installs("first")]))["notices"], json!([]));
    start(&mut world);
    let run =
        world.submit(&[&installs("second"), &checks("if curl -fs http://files.pythonhosted.org/; then exit 1; fi")]);
    passes_at_once(&run);
    assert_eq!(blocked_hosts(&run), json!(["files.pythonhosted.org:80"]));
    let heard = internet.heard().to_lowercase();
    assert_eq!(
        ["/ms/it.tgz ", "/six-1.17.0-py3-none-any.whl "].map(|file| heard.matches(file).count()),
        [1, 1],
        "{heard}"
    );
    assert!(!heard.contains("\nauthorization") && !world.told("seen").contains("hunter3"), "{heard}");
    assert_contains(world.cli(&["doctor"]).ok(), "jobs get no login from");
}

#[test]
fn a_token_that_the_operator_passes_is_used_with_a_registry_on_the_workers_loopback() {
    let (mut world, internet, registry) =
        (World::without_worker(), Internet::new(), Internet::serving(|_| Some(b"{}".into())));
    let (server, path) = (format!("//localhost:{}/", registry.port), path_with_node(&world));
    home(&world).write(".npmrc", format!("registry=http:{server}\n{server}:_authToken=${{NPM_TOKEN}}\n"));
    internet.start_worker(&mut world, |worker| {
        worker.env("PATH", path).env("NPM_TOKEN", "given").arg("--pass-env=NPM_TOKEN")
    });
    passes_at_once(&world.submit(&[&one_turn("npm ping")]));
    assert_contains(registry.heard(), "Bearer given");
}
