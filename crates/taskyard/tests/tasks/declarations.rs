//! The ways to write a task. None may raise a lint.
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic, unused_qualifications, unused_lifetimes)]

use serde::{Deserialize, Serialize};
use serde_json::json;
use taskyard::{Job, NamedTask, State, Task, TaskError, task, tasks};

/// Runs a call that needs no worker, after a trip through JSON.
fn run<T: Task>(job: &Job<T>) -> T::Output {
    let json = serde_json::to_string(job.call()).unwrap();
    serde_json::from_str::<T>(&json).unwrap().run().unwrap()
}

#[task]
fn subtract(from: i32, amount: i32) -> i32 {
    from - amount
}

#[test]
fn the_function_stays_and_its_call_is_a_struct() {
    assert_eq!(subtract(5, 3), 2);
    assert_eq!(run(&subtract::job(5, 3)), 2);
    let call = subtract { amount: 3, from: 5 };
    assert_eq!(format!("{:?}", call.clone()), "subtract { from: 5, amount: 3 }");
    assert_eq!(serde_json::to_value(call).unwrap(), json!({"from": 5, "amount": 3}));
    assert_eq!(subtract::NAME, "subtract");
}

/// Neither `Clone` nor `Debug`, and less visible than the task that uses it.
#[derive(Serialize, Deserialize)]
struct Opaque(u8);

#[task(name = "opaque.next")]
#[expect(private_interfaces, clippy::needless_pass_by_value)]
pub fn next(after: Opaque) -> Opaque {
    Opaque(after.0 + 1)
}

#[test]
fn types_need_only_serde() {
    assert_eq!(run(&next::job(Opaque(1))).0, 2);
    assert_eq!(next::NAME, "opaque.next");
}

#[test]
fn any_name_and_binding_will_do() {
    #[task]
    fn r#match(r#type: u8, mut job: u8, r#match: u8, run: u8, _unused: u8, f: u8, error: u8) -> u8 {
        job += r#type;
        job + r#match + run + f + error
    }

    let job = r#match::job(1, 2, 3, 4, 99, 5, 6);
    assert_eq!(run(&job), 21);
    assert_eq!(r#match::NAME, "match");
    assert!(format!("{:?}", job.call()).starts_with("match { type: 1,"));
    assert_eq!(serde_json::to_value(job.call()).unwrap()["type"], 1);
}

#[test]
fn parameters_pass_their_attributes_to_the_fields() {
    #[task]
    fn describe(
        /// In pixels.
        #[serde(rename = "w")]
        width: u32,
        #[cfg_attr(test, serde(default))] height: u32,
        #[serde(skip)] note: Option<&'static str>,
        #[cfg(test)] depth: u32,
        #[cfg(not(test))] absent: Missing,
        #[cfg(not(test))] absent_state: &Missing,
    ) -> String {
        format!("{width} {height} {note:?} {depth}")
    }

    let call: describe = serde_json::from_value(json!({"w": 1, "depth": 3})).unwrap();
    assert_eq!(call.run().unwrap(), "1 0 None 3");
}

#[test]
fn a_macro_can_write_a_task() {
    macro_rules! constant {
        ($name:ident($($parameter:ident: $ty:ty),*) -> $output:ty = $value:expr) => {
            #[task]
            fn $name($($parameter: $ty,)* offset: u8) -> $output {
                $value + offset
            }
        };
    }
    constant!(double(n: u8) -> u8 = n * 2);
    constant!(with_state(_shelf: &Shelf<2>) -> u8 = 1);

    assert_eq!(run(&double::job(2, 1)), 5);
    assert_eq!(with_state::job(7).call().offset, 7);
}

mod shadowed {
    #![allow(dead_code, non_camel_case_types)]

    struct Result;
    struct Option;
    struct Ok;
    struct Err;
    struct Some;
    struct None;
    mod core {}
    mod serde {}

    #[taskyard::task(timeout = "1s")]
    pub fn negate(value: bool) -> bool {
        !value
    }
}

#[test]
fn the_prelude_may_be_shadowed() {
    assert!(run(&shadowed::negate::job(false)));
}

#[task]
fn never_used() {}

#[task]
fn never_returns() -> ! {
    std::process::abort()
}

#[task]
#[deprecated = "nothing calls it"]
const fn outdated() {}

#[task]
#[cfg(not(test))]
fn left_out(argument: Missing) {}

struct Shelf<const N: usize>([u8; N]);

impl<const N: usize> State for Shelf<N> {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self([0; N]))
    }
}

#[derive(Serialize, Deserialize)]
struct Stock(u8);

impl State for Stock {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(0))
    }
}

#[tasks]
impl Stock {
    const PAIR: usize = 2;

    #[task]
    pub fn merge(both: [Self; Self::PAIR]) -> Self {
        Self(both.into_iter().map(|stock| stock.0).sum())
    }

    #[taskyard::task(name = "stock.level")]
    fn level(&self, _: &Shelf<1>, Shelf([first, _]): &mut Shelf<2>) -> u8 {
        self.plain() + *first
    }

    #[task]
    #[cfg(not(test))]
    fn left_out(&self, argument: Missing) {}

    fn plain(&self) -> u8 {
        self.0
    }
}

#[test]
fn methods_stay_callable_and_may_name_self() {
    assert_eq!(run(&merge::job([Stock(1), Stock(2)])).0, 3);
    assert_eq!(Stock(1).level(&Shelf([0]), &mut Shelf([2, 0])), 3);
    assert_eq!(level::NAME, "stock.level");
}
