//! The callbacks of one job in a scope, and which of them an outcome goes to.

use smallbox::{SmallBox, smallbox};

use super::link::Encoded;
use crate::task::{Failure, FailureKind};

type OnResult<'scope> = dyn FnMut(&Encoded) -> Result<(), Failure> + 'scope;

#[derive(Default)]
pub(super) struct Callbacks<'scope> {
    /// The first `then`. Allocating it would be a quarter of what a tiny job costs.
    then: Option<SmallBox<OnResult<'scope>, [usize; 3]>>,
    others: Vec<Callback<'scope>>,
}

enum Callback<'scope> {
    Then(Box<OnResult<'scope>>),
    /// Returns whether the failure was of its type.
    Catch(Box<dyn FnOnce(&Failure) -> bool + 'scope>),
    Timeout(Box<dyn FnOnce() + 'scope>),
}

impl<'scope> Callbacks<'scope> {
    #[inline]
    #[allow(unsafe_code, reason = "`smallbox!` has an unsafe block of its own")]
    pub fn add_then(&mut self, then: impl FnOnce(&Encoded) -> Result<(), Failure> + 'scope) {
        let mut then = Some(then);
        let once = move |encoded: &Encoded| then.take().map_or(Ok(()), |then| then(encoded));
        match self.then {
            None => self.then = Some(smallbox!(once)),
            Some(_) => self.others.push(Callback::Then(Box::new(once))),
        }
    }

    pub fn add_catch(&mut self, catch: impl FnOnce(&Failure) -> bool + 'scope) {
        self.others.push(Callback::Catch(Box::new(catch)));
    }

    pub fn add_timeout(&mut self, timeout: impl FnOnce() + 'scope) {
        self.others.push(Callback::Timeout(Box::new(timeout)));
    }

    /// Returns the failure if no callback took it.
    #[inline(always)]
    pub fn call(mut self, result: Result<Encoded, Failure>) -> Result<(), Failure> {
        result.and_then(|encoded| self.succeed(encoded)).or_else(|failure| self.fail(failure))
    }

    #[inline(always)]
    fn succeed(&mut self, encoded: Encoded) -> Result<(), Failure> {
        if let Some(then) = &mut self.then {
            then(&encoded)?;
        }
        for callback in &mut self.others {
            if let Callback::Then(then) = callback {
                then(&encoded)?;
            }
        }
        encoded.recycle();
        Ok(())
    }

    #[cold]
    fn fail(mut self, failure: Failure) -> Result<(), Failure> {
        self.others.sort_by_key(|callback| !matches!(callback, Callback::Timeout(_)));
        let is_taken = self.others.into_iter().any(|callback| match callback {
            Callback::Timeout(timeout) => {
                (failure.kind() == FailureKind::Timeout).then(timeout).is_some()
            }
            Callback::Catch(catch) => catch(&failure),
            Callback::Then(_) => false,
        });
        if is_taken { Ok(()) } else { Err(failure) }
    }
}
