//! What each commit holds.

use super::*;

const SUITE: &str = r#"for test in tests/*.sh; do sh -ec ". ./lib.sh; . ./$test" || exit 1; done"#;

#[test]
fn every_commit_passes_the_suite_with_its_own_lines_of_a_shared_file_also_on_a_target_that_has_moved() {
    let library = "# a\n\n\n# b\n\n\n# c\n\n\n# d\n\n\n# target\n";
    for moves in [false, true] {
        let world = World::new();
        let mut base = world.repo.commit(&[("lib.sh", library), ("tests/old.sh", "true\n")]);
        let script = r#"me=$RECONVENE_SUBTASK; case $me in c) uses='of_a; of_b' ;; d) uses=of_c ;; *) uses=true ;; esac
            sed -i "/^# $me/a of_$me() { $uses; }" lib.sh; echo of_$me > tests/$me.sh"#;
        let run = world.submit(&[&subtasks("d:c a b c:a,b"), &strict(script), &checks(SUITE)]);
        passes_at_once(&run);
        if moves {
            base = world.repo.commit(&[("lib.sh", &format!("{library}other() {{ true; }}\n"))]);
        }
        run.deliver();
        let log = world.repo.git(&["log", "--reverse", "--format=%s", "--numstat", &format!("{base}..main")]);
        let expected = ["a", "b", "c", "d"].map(|id| format!("{id}\n\n1\t0\tlib.sh\n1\t0\ttests/{id}.sh"));
        assert_eq!(log, expected.join("\n"));
        let counted = format!("{SUITE}; echo >> {}", world.shared("passed").display());
        world.repo.git(&["rebase", "--exec", &counted, &base]);
        assert_eq!(world.told("passed").len(), 4);
    }
}

#[test]
fn subtasks_share_a_commit_where_one_takes_out_what_another_wrote_and_those_between_keep_their_own() {
    let world = World::new();
    let base = world.repo.tip();
    let script = r"case $RECONVENE_SUBTASK in
        a) printf 'kept\nhunter2\n' > text ;; b) printf '\0hunter2' > image ;; c) touch c hunter2-name ;;
        apart) touch apart ;; x) sed -i /hunter2/d text ;; y) printf '\0final' > image ;; z) rm hunter2-name ;; esac";
    let run = world.submit(&[&subtasks("a b c apart x:a y:b z:c"), &strict(script)]);
    passes_at_once(&run);
    run.deliver();
    let log = world.repo.git(&["log", "--reverse", "--format=%s", "--name-only", &format!("{base}..main")]);
    assert_eq!(log, "apart\n\napart\na; x\n\ntext\nb; y\n\nimage\nc; z\n\nc");
    assert!(!world.repo.holds_anywhere("hunter2"));
}
