use taskyard::task;

#[task]
fn text(_name: &str) {}

#[task]
fn path(_file: &std::path::Path) {}

#[task]
fn slice(_data: &[u8]) {}

#[task]
fn nested(_name: Option<&str>) {}

#[task]
fn cow(_name: std::borrow::Cow<'_, str>) {}

#[task]
fn borrowed_result() -> &'static str {
    ""
}

#[task]
fn generic<T>(#[serde(default)] _value: T) {}

#[task]
fn unnamed_type(_value: impl ToString) {}

#[task]
fn pattern((_width, _height): (u32, u32)) {}

#[task]
unsafe fn dangerous() {}

fn main() {}
