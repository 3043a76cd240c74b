//! Seeded random programs, against models that simply scan a list in each pass.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;

use fastrand::Rng;
use taskyard::local::{Loop, Queues, defer, elapsed, next, sleep};

use crate::SECOND;

const SEEDS: u64 = 500;

/// Each step has a number, which is logged with the time when the step begins.
type Program = Vec<(u32, Step)>;
type Trace = Vec<(u32, u64)>;

#[derive(Clone)]
enum Step {
    Next,
    Sleep(u32),
    /// Defers a task, or queues an action under the tag.
    Start(u8, Program),
    /// Awaits the newest task that this one has deferred and not awaited. Actions skip it.
    Join,
}

fn program(random: &mut Rng, depth: u32) -> Program {
    let step = |random: &mut Rng| match random.u8(..7) {
        0 | 1 if depth > 0 => Step::Start(random.u8(..4), program(random, depth - 1)),
        2 => Step::Join,
        3 | 4 => Step::Sleep(random.u32(..4)),
        _ => Step::Next,
    };
    (0..random.u8(1..8)).map(|_| (random.u32(..), step(random))).collect()
}

fn perform(
    program: Program,
    queues: Option<Queues>,
    trace: Rc<RefCell<Trace>>,
) -> Pin<Box<dyn Future<Output = ()>>> {
    Box::pin(async move {
        let mut children = Vec::new();
        for (number, step) in program {
            trace.borrow_mut().push((number, elapsed().as_secs()));
            match step {
                Step::Next => next().await,
                Step::Sleep(seconds) => sleep(seconds * SECOND).await,
                Step::Start(tag, program) => {
                    let child = perform(program, queues.clone(), trace.clone());
                    match &queues {
                        Some(queues) => queues.queue(tag, child),
                        None => children.push(defer(child)),
                    }
                }
                Step::Join => {
                    if let Some(child) = children.pop() {
                        child.await;
                    }
                }
            }
        }
    })
}

/// A task, or a tag with its actions.
#[derive(Default)]
struct Runner {
    tag: u8,
    programs: VecDeque<VecDeque<(u32, Step)>>,
    children: Vec<usize>,
    asleep_until: u64,
    awaits: Option<usize>,
}

#[derive(Default)]
struct Model {
    has_tags: bool,
    runners: Vec<Runner>,
    now: u64,
    trace: Trace,
}

impl Model {
    fn has_ended(&self, runner: usize) -> bool {
        self.runners[runner].programs.is_empty()
    }

    fn start(&mut self, tag: u8, program: Program) -> usize {
        let holds_tag = |runner: &Runner| runner.tag == tag && !runner.programs.is_empty();
        let holder = self.runners.iter().position(holds_tag).filter(|_| self.has_tags);
        let runner = holder.unwrap_or_else(|| {
            self.runners.push(Runner { tag, ..Runner::default() });
            self.runners.len() - 1
        });
        self.runners[runner].programs.push_back(program.into());
        runner
    }

    fn run(&mut self) {
        loop {
            let live = (0..self.runners.len()).filter(|&runner| !self.has_ended(runner));
            let is_ready = |&runner: &usize| {
                let Runner { asleep_until, awaits, .. } = self.runners[runner];
                asleep_until <= self.now && awaits.is_none_or(|other| self.has_ended(other))
            };
            let ready: Vec<_> = live.filter(is_ready).collect();
            if ready.is_empty() {
                let deadlines = self.runners.iter().map(|runner| runner.asleep_until);
                let Some(first) = deadlines.filter(|&time| time > self.now).min() else { return };
                self.now = first;
            }
            ready.into_iter().for_each(|runner| self.turn(runner));
        }
    }

    fn turn(&mut self, runner: usize) {
        while let Some((number, step)) = self.runners[runner].programs[0].pop_front() {
            self.trace.push((number, self.now));
            match step {
                Step::Next => return,
                Step::Sleep(0) => {}
                Step::Sleep(seconds) => {
                    self.runners[runner].asleep_until = self.now + u64::from(seconds);
                    return;
                }
                Step::Start(tag, program) => {
                    let child = self.start(tag, program);
                    self.runners[runner].children.extend((!self.has_tags).then_some(child));
                }
                Step::Join => {
                    let child = self.runners[runner].children.pop();
                    self.runners[runner].awaits = child;
                    if child.is_some_and(|child| !self.has_ended(child)) {
                        return;
                    }
                }
            }
        }
        self.runners[runner].programs.pop_front();
    }
}

fn compare(has_tags: bool) {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let mut model = Model { has_tags, ..Model::default() };
        let (tasks, queues) = (Loop::with_virtual_clock(), Queues::new());
        let trace = Rc::<RefCell<Trace>>::default();
        for _ in 0..random.u8(1..8) {
            let (tag, program) = (random.u8(..4), program(random, 3));
            model.start(tag, program.clone());
            match has_tags {
                true => queues.queue(tag, perform(program, Some(queues.clone()), trace.clone())),
                false => drop(tasks.defer(perform(program, None, trace.clone()))),
            }
        }
        tasks.defer(async move { assert!(queues.consume().await.is_ok()) });
        tasks.run();
        model.run();
        assert_eq!(
            (trace.take(), tasks.elapsed().as_secs()),
            (model.trace, model.now),
            "seed {seed}"
        );
    }
}

#[test]
fn the_loop_follows_its_model() {
    compare(false);
}

#[test]
fn queues_follow_their_model() {
    compare(true);
}
