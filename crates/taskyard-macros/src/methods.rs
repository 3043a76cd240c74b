//! Makes tasks of the methods in a `#[tasks]` block.

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Error, ImplItem, ImplItemFn, Item, ItemImpl, Meta, Result, Type};

use crate::function::{self, Function};
use crate::options::Options;
use crate::{background, call};

/// Gives the items that go beside the block.
pub fn expand(options: TokenStream, item: &mut Item) -> Result<TokenStream> {
    let Item::Impl(block) = item else {
        let message =
            "put `#[tasks]` on the `impl` block of a state; on a function, write `#[task]`";
        return Err(Error::new(Span::call_site(), message));
    };
    let inherited: Vec<_> = function::inherited(&block.attrs).collect();
    let mut added = TokenStream::new();
    let mut within = TokenStream::new();
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            let expanded = expand_method(method, &block.self_ty, &inherited, &mut within);
            added.extend(expanded.unwrap_or_else(Error::into_compile_error));
        }
    }
    block.items.push(ImplItem::Verbatim(within));
    // Only now, so that the methods' attributes are spent and raise no errors of their own.
    check(options, block)?;
    Ok(added)
}

fn check(options: TokenStream, block: &ItemImpl) -> Result<()> {
    if !options.is_empty() {
        return Err(Error::new_spanned(options, "write options in each method's `#[task(...)]`"));
    }
    if let Some((name, _)) = &block.trait_ {
        let message =
            "`#[tasks]` goes on a type's own `impl` block; on `impl Task`, write `#[task]`";
        return Err(Error::new_spanned(name, message));
    }
    if !block.generics.params.is_empty() {
        let message = "a task cannot be generic; write this block for a concrete type";
        return Err(Error::new_spanned(&block.generics, message));
    }
    Ok(())
}

/// Gives the items that go beside the block, and adds to `within` those that go in it.
fn expand_method(
    method: &mut ImplItemFn,
    owner: &Type,
    inherited: &[Attribute],
    within: &mut TokenStream,
) -> Result<TokenStream> {
    let is = |attribute: &Attribute, name: &str| {
        attribute.path().segments.last().is_some_and(|segment| segment.ident == name)
    };
    let is_ours =
        |it: &&mut Attribute| ["task", "background", "scheduled"].iter().any(|name| is(it, name));
    let Some(attribute) = method.attrs.iter_mut().find(is_ours) else {
        return Ok(TokenStream::new());
    };
    let written = attribute.clone();
    let options = match &written.meta {
        Meta::Path(_) => Ok(TokenStream::new()),
        other => other.require_list().map(|list| list.tokens.clone()),
    };
    // The attribute stays, with nothing left to do: without it, its import would count as unused.
    let path = attribute.path();
    attribute.meta = syn::parse_quote!(#path(__expanded));

    let mut function = Function::take(&method.attrs, &method.vis, &mut method.sig, Some(owner))?;
    function.inherited.extend_from_slice(inherited);
    #[cfg(feature = "queue")]
    if is(&written, "scheduled") {
        return crate::scheduled::expand(&function, options?);
    }
    if is(&written, "background") {
        within.extend(background::split(&mut function, &mut method.attrs, &mut method.sig));
    }
    Ok(call::expand(&function, &Options::parse(options?)?))
}

/// Whether these are the options of an attribute that `#[tasks]` has dealt with.
pub fn is_expanded(options: &TokenStream) -> bool {
    options.to_string() == "__expanded"
}
