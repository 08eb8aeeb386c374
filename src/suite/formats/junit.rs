//! JUnit XML, read as a stream, since a report may be large or nested without end.

use anyhow::{Result, ensure};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{own_frames, prefix, relative};
use crate::run::{Runner, TestStatus};
use crate::suite::{Case, CaseKind, Results};

const DEEPEST: usize = 64;

/// Each fills the attributes in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Pytest,
    Nextest,
    Node,
    Unknown,
}

#[derive(Default)]
struct TestCase {
    name: String,
    class: String,
    file: String,
    is_failed: bool,
    is_skipped: bool,
    /// A failure's `message`, and then its text.
    summary: String,
    detail: String,
}

pub fn read(xml: &str, writer: Writer, workspace: &str) -> Result<Results> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut results, mut suites, mut case) = (Results::default(), Vec::new(), None::<TestCase>);
    let (mut depth, mut is_in_failure, mut is_a_report) = (0, false, false);
    loop {
        let event = reader.read_event()?;
        let detail = case.as_mut().filter(|_| is_in_failure).map(|case| &mut case.detail);
        match (event, detail) {
            (Event::Start(element), _) => {
                depth += 1;
                ensure!(depth <= DEEPEST, "its elements are nested more than {DEEPEST} deep");
                match (element.local_name().as_ref(), &mut case) {
                    ("testsuites", None) => is_a_report = true,
                    ("testsuite", None) => {
                        is_a_report = true;
                        suites.push(prefix(&attribute(&element, "name")?).to_owned());
                    }
                    ("testcase", None) => case = Some(TestCase::of(&element)?),
                    ("failure" | "error", Some(case)) if !case.is_failed => {
                        (case.is_failed, is_in_failure) = (true, true);
                        case.summary = attribute(&element, "message")?;
                    }
                    ("skipped", Some(case)) => case.is_skipped = true,
                    _ => {}
                }
            }
            (Event::End(element), _) => {
                depth -= 1;
                is_in_failure = false;
                match element.local_name().as_ref() {
                    "testsuite" => drop(suites.pop()),
                    "testcase" => {
                        case.take().iter().for_each(|case| case.add_to(&mut results, writer, &suites, workspace))
                    }
                    _ => {}
                }
            }
            (Event::Text(text), Some(detail)) => *detail += &text,
            (Event::CData(text), Some(detail)) => *detail += &text,
            (Event::GeneralRef(name), Some(detail)) => match resolve_predefined_entity(&name) {
                Some(text) => *detail += text,
                None => detail.extend(name.resolve_char_ref().ok().flatten()),
            },
            (Event::Eof, _) => break,
            _ => {}
        }
    }
    ensure!(is_a_report, "it has no testsuite");
    ensure!(depth == 0, "it ends in the middle of an element");
    Ok(results)
}

fn attribute(element: &BytesStart, name: &str) -> Result<String> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(String::new()) };
    Ok(found.normalized_value(XmlVersion::Implicit1_0)?.into_owned())
}

impl TestCase {
    fn of(element: &BytesStart) -> Result<Self> {
        let [name, class, file] = ["name", "classname", "file"].map(|name| attribute(element, name));
        Ok(Self { name: name?, class: class?, file: file?, ..Self::default() })
    }

    fn case(&self, kind: CaseKind) -> Case {
        // Node's `todo` tests are skipped and may fail too, which fails nothing.
        let status = match (self.is_skipped, self.is_failed) {
            (true, _) => TestStatus::Skipped,
            (false, true) => TestStatus::Failed,
            (false, false) => TestStatus::Passed,
        };
        // The first line is what a list shows.
        let summary = self.summary.lines().next().unwrap_or_default();
        let summary = match self.detail.trim() {
            "" => &self.summary,
            detail if detail.starts_with(summary) => "",
            _ => summary,
        };
        Case::new(kind, status, &format!("{summary}\n{}", own_frames(self.detail.trim())))
    }

    fn add_to(&self, results: &mut Results, writer: Writer, suites: &[String], workspace: &str) {
        let (Self { name, class, .. }, file) = (self, relative(&self.file, workspace));
        let test = || self.case(CaseKind::Test);
        let with_class = if class.is_empty() { name.clone() } else { format!("{class}::{name}") };
        match writer {
            Writer::Pytest if class.is_empty() && self.is_failed => results.add(name, self.case(CaseKind::Group)),
            // A module that is skipped whole. Its tests are what is missing.
            Writer::Pytest if class.is_empty() => {}
            Writer::Pytest => {
                let function = name.split(['[', ' ']).next().unwrap_or_default();
                results.add(&with_class, test().run_by(Runner::Pytest, class, function));
            }
            Writer::Nextest => results.add(&with_class, test().run_by(Runner::Cargo, "", name)),
            Writer::Node if suites.is_empty() && self.is_failed && name.contains('.') && self.file.ends_with(name) => {
                results.add(file, self.case(CaseKind::Group));
            }
            Writer::Node => {
                let path: Vec<_> = suites.iter().chain([name]).map(|part| relative(part, workspace)).collect();
                results.add(&format!("{file}::{}", path.join(" > ")), test().run_by(Runner::Node, file, path[0]));
            }
            Writer::Unknown => results.add(&with_class, test()),
        }
    }
}
