use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

pub(crate) fn any_sequence_of_operations_keeps_the_books(rig: &Rig) {
    let mut random = Rng::with_seed(5);
    let (mut ids, mut claims) = (rig.add([job()]).to_vec(), Vec::new());
    for step in 0..1500 {
        match random.u8(..20) {
            0..6 => {
                let count = [1, 1, 3, 20][random.usize(..4)];
                let jobs: Vec<_> = (0..count).map(|_| any_job(&mut random)).collect();
                ids.extend(rig.try_add(&jobs).unwrap());
            }
            6..14 => {
                random.shuffle(&mut claims);
                let ended = claims.split_off(random.usize(..=claims.len()) / 2);
                let outcome =
                    |(id, token)| Outcome { id, token, verdict: any_verdict(&mut random) };
                let outcomes: Vec<_> = ended.into_iter().map(outcome).collect();
                let retention = Retention { jobs: 30, ..KEEP_ALL };
                let haul = rig.exchange_with(&outcomes, |it| {
                    (it.limit, it.retention) = (random.usize(..30), retention)
                });
                claims.extend(haul.ids().into_iter().map(|id| (id, haul.token)));
            }
            14..18 => {
                let recent = &ids[ids.len().saturating_sub(40)..];
                let chosen = [(); 3].map(|()| recent[random.usize(..recent.len())]);
                let change = [Change::Cancel, Change::Retry, Change::Delete][random.usize(..3)];
                rig.job_change(&chosen, change).unwrap();
            }
            18 => rig.advance(2 * HOUR),
            _ => _ = rig.lose_claims(),
        }
        if step % 25 == 0 {
            check_books(rig);
        }
    }
    rig.lose_claims();
    rig.advance(2 * HOUR);
    while !rig.run(success()).is_empty() {}
    assert!(check_books(rig).iter().all(|job| job.state.has_ended()));
}

fn any_job(random: &mut Rng) -> NewJob {
    let mut one_in =
        |chances, of: &[&str]| of.get(random.usize(..chances)).map(|it| it.to_string());
    let (tag, unique) = (one_in(8, &["a", "b", "c"]), one_in(12, &["k", "l"]));
    let delay = if random.u8(..8) == 0 { HOUR } else { Duration::ZERO };
    let task = if random.u8(..4) == 0 { "other" } else { "task" };
    NewJob { tag, unique, ..job().task(task).delay(delay).priority(random.i32(..) % 8 / 7) }
}

fn any_verdict(random: &mut Rng) -> Verdict {
    match random.u8(..12) {
        0 => Verdict::Released,
        1 => retry_in(HOUR),
        2 => retry_in(Duration::ZERO),
        3 => death(),
        _ => success(),
    }
}

fn check_books(rig: &Rig) -> Vec<JobInfo> {
    let mut jobs: Vec<_> = rig.queue.jobs(&Filter::new()).map(Result::unwrap).collect();
    let count = |state| jobs.iter().filter(|job| job.state == state).count() as u64;
    let Counts { scheduled, ready, running, succeeded, dead, cancelled, .. } = rig.counts();
    assert_eq!([scheduled, ready, running, succeeded, dead, cancelled], JobState::ALL.map(count));
    assert_eq!(rig.service_list().unwrap()[0].running, running);

    jobs.sort_by_key(|job| job.turn);
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for job in jobs.iter().filter(|job| !job.state.has_ended() && job.tag.is_some()) {
        let line = lines.entry(job.tag.clone().unwrap()).or_default();
        assert_eq!(job.is_blocked, !line.is_empty(), "{job:?}");
        line.push(job.id);
    }
    lines.retain(|_, line| line.len() > 1);
    let held = rig.tag_list_held(None, 9).unwrap();
    assert_eq!(held.len(), lines.len());
    for HeldTag { tag, holder, waiting, .. } in held {
        assert_eq!((holder, waiting), (lines[&tag][0], lines[&tag].len() as u64 - 1));
    }
    jobs
}
