//! The attributes of taskyard. Use them through that crate, which documents them.
#![forbid(unsafe_code)]

mod background;
mod call;
mod derive;
mod function;
mod methods;
mod options;
mod parameter;
#[cfg(feature = "queue")]
mod scheduled;
mod task_impl;
mod types;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{DeriveInput, Error, Item, parse_macro_input};

use crate::function::Function;
use crate::options::Options;

// Each attribute gives its item back even after an error, so that its users cause no further ones.

#[expect(missing_docs, reason = "documented where taskyard exports it")]
#[proc_macro_attribute]
pub fn task(options: TokenStream, item: TokenStream) -> TokenStream {
    if methods::is_expanded(&options.clone().into()) {
        return item;
    }
    let options = Options::parse(options.into());
    let mut item = parse_macro_input!(item as Item);
    let added = match &mut item {
        Item::Fn(item) => Function::take(&item.attrs, &item.vis, &mut item.sig, None)
            .and_then(|function| Ok(call::expand(&function, &options?))),
        Item::Impl(item) => options.and_then(|options| task_impl::expand(item, &options)),
        _ => Err(Error::new(
            proc_macro2::Span::call_site(),
            "put `#[task]` on a function, or on the `impl Task` block of a type",
        )),
    };
    beside(&item, added)
}

#[expect(missing_docs, reason = "documented where taskyard exports it")]
#[proc_macro_attribute]
pub fn background(options: TokenStream, item: TokenStream) -> TokenStream {
    if methods::is_expanded(&options.clone().into()) {
        return item;
    }
    let options = Options::parse(options.into());
    let mut item = parse_macro_input!(item as Item);
    let Item::Fn(body) = &mut item else {
        let message = "put `#[background]` on a function; a type with `#[task]` on its `impl Task` \
                       block can be given to `Queue::enqueue`";
        return beside(&item, Err(Error::new(proc_macro2::Span::call_site(), message)));
    };
    let added = Function::take(&body.attrs, &body.vis, &mut body.sig, None).map(|mut function| {
        let mut added = background::split(&mut function, &mut body.attrs, &mut body.sig);
        let options = options.unwrap_or_else(|error| {
            added.extend(error.into_compile_error());
            Options::default()
        });
        added.extend(call::expand(&function, &options));
        added
    });
    beside(&item, added)
}

#[cfg(feature = "queue")]
#[expect(missing_docs, reason = "documented where taskyard exports it")]
#[proc_macro_attribute]
pub fn scheduled(options: TokenStream, item: TokenStream) -> TokenStream {
    if methods::is_expanded(&options.clone().into()) {
        return item;
    }
    let mut item = parse_macro_input!(item as Item);
    let added = match &mut item {
        Item::Fn(item) => Function::take(&item.attrs, &item.vis, &mut item.sig, None)
            .and_then(|function| scheduled::expand(&function, options.into())),
        _ => Err(Error::new(proc_macro2::Span::call_site(), "put `#[scheduled]` on a function")),
    };
    beside(&item, added)
}

#[expect(missing_docs, reason = "documented where taskyard exports it")]
#[proc_macro_attribute]
pub fn tasks(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    let added = methods::expand(options.into(), &mut item);
    beside(&item, added)
}

/// Implements `Clone` and `Debug` for a call, each only if all of its arguments do.
#[doc(hidden)]
#[proc_macro_derive(CloneAndDebug)]
pub fn clone_and_debug(item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    derive::clone_and_debug(&item).unwrap_or_else(Error::into_compile_error).into()
}

fn beside(item: &impl ToTokens, added: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let added = added.unwrap_or_else(Error::into_compile_error);
    quote!(#item #added).into()
}
