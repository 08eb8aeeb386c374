//! The cache of what has lately been asked for.

use std::sync::Arc;
use std::time::Duration;

use reconvene::support::recent::Recent;

#[test]
fn it_keeps_no_more_than_its_capacity_but_never_drops_a_slot_that_is_held() {
    let recent = Recent::<u32, ()>::new(8);
    let held = recent.slot(0);
    let others: Vec<_> = (1..100).map(|key| Arc::downgrade(&recent.slot(key))).collect();
    assert!(others.iter().filter(|slot| slot.strong_count() > 0).count() < 8);
    assert_eq!(others.last().unwrap().strong_count(), 1);
    assert!(Arc::ptr_eq(&held, &recent.slot(0)));
}

#[tokio::test]
async fn an_idle_slot_is_forgotten_and_a_held_one_is_not() {
    let recent = Recent::<u32, ()>::new(8);
    let (held, idle) = (recent.slot(0), Arc::downgrade(&recent.slot(1)));
    tokio::spawn(recent.forget_idle(Duration::from_millis(1)));
    let forgotten = async {
        while idle.strong_count() > 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), forgotten).await.unwrap();
    assert!(Arc::ptr_eq(&held, &recent.slot(0)));
}
