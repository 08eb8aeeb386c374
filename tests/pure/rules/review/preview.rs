//! The preview.

use reconvene::plan::CommandLine;

use super::*;

fn with_preview(subtasks: &str) -> Draft {
    plan(subtasks).with(|draft| draft.config.preview.command = Some(CommandLine::Shell("serve".into())))
}

impl Scene {
    fn start_preview(&mut self, round: Option<u32>) -> Result<Answer, RefusalKind> {
        self.world.apply(&Input::StartPreview { round: round.map(RoundNo) }).map_err(|refusal| refusal.error)
    }

    fn claim_preview(&mut self) -> Attempt {
        self.claim_job(self.world.run.state.preview.as_ref().expect("no preview was started").job)
    }

    fn listen(&mut self, attempt: Attempt, url: &str) -> Answer {
        self.world.tell(Input::PreviewListens { attempt, url: url.into() })
    }

    /// Starts a preview of the card's round, and has it listen.
    fn serve(&mut self, url: &str) -> Attempt {
        assert_eq!(self.start_preview(None), Ok(Answer::Done));
        let attempt = self.claim_preview();
        self.listen(attempt, url);
        attempt
    }

    fn preview_url(&self) -> Option<String> {
        self.world.run.view().review.expect("no card is open").preview_url
    }
}

#[test]
fn a_preview_starts_on_request_from_an_escalated_card_once_however_often_it_is_asked_for() {
    let mut scene = with_preview("a").at_gates();
    scene.revise(&[], 3);
    scene.reject(&[]);
    let card = scene.world.run.state.card().cloned();
    assert_eq!(card.as_ref().map(|card| card.reason), Some(CardReason::BudgetExhausted));
    assert_eq!(scene.world.run.state.preview, None);

    assert_eq!([scene.start_preview(None), scene.start_preview(Some(4))], [Ok(Answer::Done), Ok(Answer::Ignored)]);
    let attempt = scene.claim_preview();
    assert_eq!(scene.preview_url(), None);
    assert_eq!(
        [scene.listen(attempt, "http://here"), scene.listen(attempt, "http://here")],
        [Answer::Done, Answer::Ignored]
    );
    assert_eq!(scene.preview_url().as_deref(), Some("http://here"));
    assert_eq!(scene.world.run.state.card(), card.as_ref());
}

#[test]
fn a_preview_needs_a_command_a_card_and_a_round() {
    assert_eq!(plan("a").at_card().start_preview(None), Err(RefusalKind::Invalid));
    assert_eq!(with_preview("a").at_gates().start_preview(None), Err(RefusalKind::NoOpenCard));
    assert_eq!(with_preview("a").at_card().start_preview(Some(2)), Err(RefusalKind::NoRound));
    let mut scene = with_preview("a").submit();
    scene.finish("prepare", failed(FailureReason::SetupFailed));
    assert_eq!(scene.start_preview(None), Err(RefusalKind::NoRound));
}

#[test]
fn a_preview_that_ends_or_fails_leaves_the_card_as_it_was_and_can_be_started_again() {
    let mut scene = with_preview("a").at_card();
    let card = scene.world.run.state.card().cloned();
    for status in [PreviewStatus::Ended, PreviewStatus::Failed] {
        let attempt = scene.serve("http://here");
        match status {
            PreviewStatus::Ended => scene.report(attempt, Ended),
            _ => scene.report(attempt, failed(FailureReason::ExitStatus)),
        };
        assert_eq!(scene.world.run.state.preview.as_ref().map(|preview| preview.status), Some(status));
        assert_eq!((scene.preview_url(), scene.world.run.state.card()), (None, card.as_ref()));
    }
    assert_eq!(scene.approve(&[]), Ok(Answer::Done));
}

#[test]
fn a_lost_preview_is_run_again_and_only_its_new_address_counts() {
    let mut scene = with_preview("a").at_card();
    let first = scene.serve("http://first");
    scene.world.tell(Input::Lose { attempt: first });
    assert_eq!(scene.preview_url(), None);
    let second = scene.claim_preview();
    assert_eq!(scene.listen(first, "http://first"), Answer::Ignored);
    scene.listen(second, "http://second");
    assert_eq!(scene.preview_url().as_deref(), Some("http://second"));
}

#[test]
fn a_preview_holds_no_revision_up_and_is_not_offered_for_another_tree() {
    let mut scene = with_preview("a").at_card();
    let first = scene.serve("http://first");
    scene.request_changes(&[]);
    scene.work_all();
    scene.pass_all();
    assert!(scene.world.run.is_current(first));
    assert_eq!(scene.preview_url(), None);

    scene.serve("http://second");
    assert!(!scene.world.run.is_current(first), "a run has one preview at a time");
    assert_eq!(scene.preview_url().as_deref(), Some("http://second"));
}

#[test]
fn a_preview_ends_with_the_run() {
    let endings: [fn(&mut Scene); 3] = [
        |scene| assert!(scene.decline().is_ok()),
        |scene| assert!(scene.steer(Verb::Stop, None).is_ok()),
        |scene| {
            scene.approve(&[]).unwrap();
            scene.merge();
        },
    ];
    for end in endings {
        let mut scene = with_preview("a").at_card();
        let attempt = scene.serve("http://here");
        end(&mut scene);
        assert!(!scene.world.run.is_current(attempt));
        assert!(scene.world.timeline.last().unwrap().kind.ends_the_run());
    }
}
