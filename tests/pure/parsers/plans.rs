//! Plan files, in both formats.

use std::path::Path;

use proptest::sample::Index;
use reconvene::plan::{Config, Format, GateKind, Invalid, Plan, SubtaskPlan, parse};

use super::*;
use crate::pure::world::fixtures::{agent, gate, subtask};

const FRAGMENTS: &[&str] = &[
    "goal = \"g\"\n",
    "[[subtasks]]\n",
    "id = \"a\"\n",
    "prompt = \"p\"\n",
    "depends_on = [\"a\"]\n",
    "[steering]\n",
    "max_cost_usd = nan\n",
    "max_plan_iterations = -1\n",
    "{",
    "}",
    "[",
    "]",
    "\"goal\":",
    "\"subtasks\":",
    "\"\\u0000\"",
    "\"",
    "'''",
    ",",
    "=",
    "\n",
    "\r",
    "\u{feff}",
    "1e999",
    "null",
];

/// Each subtask depends on some of those before it. Prompts are any text, over several lines.
fn plan() -> impl Strategy<Value = Plan> {
    let planned = ("x[\\PC\n\t\"'\\\\#]{0,30}", prop::collection::vec(any::<Index>(), 0..3));
    prop::collection::vec(planned, 1..8).prop_map(|drawn| {
        let planned = |(place, (prompt, earlier)): (usize, (String, Vec<Index>))| {
            let ids: Vec<_> = earlier.iter().filter(|_| place > 0).map(|it| format!("s{}", it.index(place))).collect();
            let ids: Vec<_> = ids.iter().map(String::as_str).collect();
            SubtaskPlan { prompt: prompt.into(), ..subtask(&format!("s{place}"), &ids) }
        };
        let subtasks = drawn.into_iter().enumerate().map(planned).collect();
        let (agents, gates) = (vec![agent("ann", &["code"], true)], vec![gate("tests", GateKind::BuildTest)]);
        Plan { goal: "A goal".into(), subtasks, ..Plan::default() }.with_config(Config {
            agents,
            gates,
            ..Config::default()
        })
    })
}

fn files(plan: &Plan) -> [String; 2] {
    [toml::to_string(plan).unwrap(), serde_json::to_string_pretty(plan).unwrap()]
}

fn load(bytes: impl AsRef<[u8]>) -> Result<Plan, Invalid> {
    let plan: Plan = parse(bytes.as_ref(), Format::of(Path::new("plan"), bytes.as_ref()))?;
    plan.validate_alone().map(|()| plan)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn a_plan_reads_back_the_same_with_a_bom_crlf_and_blank_lines(plan in plan()) {
        for file in files(&plan) {
            prop_assert_eq!(load(&file), Ok(plan.clone()));
            prop_assert_eq!(load(format!("\u{feff}\n\n{file}\n\n").replace('\n', "\r\n")), Ok(plan.clone()));
        }
    }

    #[test]
    fn a_fault_in_the_graph_is_refused_by_name_wherever_it_is(plan in plan(), place in any::<Index>()) {
        let (place, id) = (place.index(plan.subtasks.len()), place.get(&plan.subtasks).id.clone());
        let (mut twice, mut unknown, mut cycle) = (plan.clone(), plan.clone(), plan.clone());
        twice.subtasks.push(subtask(id.as_str(), &[]));
        unknown.subtasks[place].depends_on.push("nobody".parse().unwrap());
        cycle.subtasks.push(subtask("last", &[id.as_str()]));
        cycle.subtasks[place].depends_on.push("last".parse().unwrap());
        for (broken, problem) in [(twice, "duplicate id"), (unknown, "unknown subtask `nobody`"), (cycle, "in a cycle")] {
            for file in files(&broken) {
                let error = load(file).unwrap_err();
                prop_assert!(error.key.starts_with("subtasks[") && error.problem.contains(problem), "{error}");
            }
        }
    }

    #[test]
    fn an_unknown_key_is_refused_by_name_in_every_table(plan in plan(), table in any::<Index>()) {
        let [file, _] = files(&Plan { goal: "g".into(), subtasks: vec![subtask("a", &[])], ..plan });
        let headers: Vec<_> = file.lines().enumerate().filter(|(_, line)| line.starts_with('[') && !line.ends_with(".env]")).collect();
        let (at, mut lines) = (table.get(&headers).0 + 1, file.lines().collect::<Vec<_>>());
        lines.insert(at, "colour = 1");
        let error = load(lines.join("\n")).unwrap_err().to_string();
        prop_assert!(error.contains("colour") && error.contains(&format!("line {}", at + 1)), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, ..seeded() })]

    #[test]
    fn a_damaged_file_is_either_a_plan_that_can_be_stored_or_gets_a_short_error(
        plan in plan(), format in 0..2usize, at in any::<Index>(), cut in 0..20usize, damage in jumble(FRAGMENTS),
    ) {
        let mut file = files(&plan)[format].clone().into_bytes();
        let at = at.index(file.len());
        file.splice(at..file.len().min(at + cut), damage[..damage.len().min(cut * cut)].iter().copied());
        for bytes in [file, damage] {
            match load(bytes) {
                Ok(plan) => prop_assert_eq!(load(serde_json::to_vec(&plan).unwrap()), Ok(plan)),
                Err(error) => prop_assert!(!error.problem.is_blank() && error.to_string().chars().count() < 1_300),
            }
        }
    }
}
