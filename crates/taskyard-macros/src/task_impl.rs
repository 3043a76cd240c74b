//! Names and registers a type that implements `Task`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Error, ImplItem, ItemImpl, Result, Type};

use crate::options::Options;
use crate::{function, types};

/// Handles `#[task] impl Task for X`: completes the block, and gives the items that go beside it.
pub fn expand(block: &mut ItemImpl, options: &Options) -> Result<TokenStream> {
    if block.trait_.is_none() {
        let message = "write `#[tasks]` on this block, and `#[task]` on its methods";
        return Err(Error::new_spanned(block.impl_token, message));
    }
    if !block.generics.params.is_empty() {
        let message = "a named task cannot be generic; implement `Task` for a concrete type";
        return Err(Error::new_spanned(&block.generics, message));
    }
    let last_segment = match types::bare(&block.self_ty) {
        Type::Path(named) => named.path.segments.last(),
        _ => None,
    };
    let Some(last_segment) = last_segment else {
        let message = "a named task is a struct or an enum; wrap this type in one";
        return Err(Error::new_spanned(&block.self_ty, message));
    };
    let name = options.name_or(&last_segment.ident);
    block.items.push(ImplItem::Verbatim(constants(&name, options)));
    let inherited = function::inherited(&block.attrs);
    let registration = registration(&block.self_ty, &name, options);
    Ok(quote!(#(#inherited)* const _: () = { #registration };))
}

/// The items of an `impl Task` that carry the attribute's options.
pub fn constants(name: &str, options: &Options) -> TokenStream {
    let defaults = options.defaults();
    quote! {
        const REGISTERED_AS: ::core::option::Option<&'static ::core::primitive::str> =
            ::core::option::Option::Some(#name);
        const DEFAULTS: ::taskyard::__private::Options = #defaults;
    }
}

/// The items that let a worker find `task` by its `name`.
pub fn registration(task: &impl ToTokens, name: &str, options: &Options) -> TokenStream {
    let storage = options.storage();
    quote! {
        impl ::taskyard::NamedTask for #task {
            const NAME: &'static ::core::primitive::str = #name;
            const STORAGE: ::taskyard::__private::Storage = #storage;
        }

        ::taskyard::__private::inventory::submit! {
            ::taskyard::__private::Registration::of::<#task>(::core::module_path!())
        }
    }
}
