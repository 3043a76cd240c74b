use std::time::Instant;

use super::*;
use crate::blocking::block_until;
use crate::queue::Signal;

fn await_wake(signal: &Signal) {
    let deadline = Instant::now() + Duration::from_secs(30);
    block_until(Some(deadline), |waker| signal.poll(waker)).expect("a wake-up");
}

/// Without wake-ups, each round would take a poll.
pub(crate) fn watchers_are_woken_promptly_from_another_handle(rig: &Rig) {
    const ROUNDS: u32 = 8;
    let other = rig.reopen();
    let check = |topic: Topic<'_>, prepare: &dyn Fn() -> Haul, act: &dyn Fn(&Haul)| {
        let mut waited = Duration::ZERO;
        for _ in 0..ROUNDS {
            let (haul, here, there) = (prepare(), Signal::new(), Signal::new());
            rig.watch(topic, here.waker());
            other.store().watch(topic, there.waker());
            act(&haul);
            let began = Instant::now();
            [here, there].iter().for_each(await_wake);
            waited += began.elapsed();
        }
        assert!(waited < FALLBACK_POLL * ROUNDS / 2, "{topic:?}: {waited:?}");
    };
    let nothing = || rig.claim(99);
    let running = || {
        rig.claim(99);
        rig.add([job()]);
        rig.claim(1)
    };
    let work = Topic::Work("default");
    check(work, &nothing, &|_| _ = rig.add([job()]));
    check(work, &nothing, &|_| _ = rig.add([job().delay(HOUR)]));
    check(work, &running, &|haul| _ = rig.record(&haul.all(Verdict::Released)));
    check(work, &running, &|_| _ = rig.lose_claims());
    check(work, &nothing, &|_| rig.queue_pause("default", false).unwrap());
    check(work, &nothing, &|_| rig.advance(Duration::from_millis(1)));
    check(Topic::Progress, &running, &|haul| _ = rig.record(&haul.all(success())));
    check(Topic::Orders("default"), &running, &|haul| {
        _ = rig.change(haul.ids()[0], Change::Cancel)
    });
    check(Topic::Orders("default"), &nothing, &|_| rig.queue_pause("default", true).unwrap());
    check(Topic::Queues, &nothing, &|haul| _ = rig.add([job().queue(&haul.token.0.to_string())]));
}

pub(crate) fn a_watcher_is_woken_even_if_nothing_happens(rig: &Rig) {
    let signal = Signal::new();
    rig.watch(Topic::Progress, signal.waker());
    await_wake(&signal);
}
