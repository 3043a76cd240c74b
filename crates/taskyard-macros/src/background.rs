//! Splits a `#[background]` function in two: its body, and a function that enqueues a call of it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Signature};

use crate::call;
use crate::function::Function;

/// Renames the function to `NAME_now`, and gives the function that takes over its name and docs.
pub fn split(
    function: &mut Function,
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
) -> TokenStream {
    let name = function.ident.unraw();
    signature.ident = format_ident!("{name}_now", span = name.span());
    function.body = signature.ident.clone();

    let is_doc = |attribute: &mut Attribute| {
        attribute.path().is_ident("doc") && attribute.meta.require_name_value().is_ok()
    };
    let docs: Vec<_> = attributes.extract_if(.., is_doc).collect();
    let doc = format!("Does the work of `{name}` at once, in this process.");
    attributes.push(syn::parse_quote!(#[doc = #doc]));

    let Function { ident, visibility, inherited, deprecation, .. } = &*function;
    let (parameters, values) = call::parameters(function);
    let job = quote!(#ident::job(#(#values),*));
    let (asyncness, body) = match function.is_async {
        true => (quote!(async), quote!(::taskyard::__private::enqueue_async(#job).await)),
        false => (quote!(), quote!(::taskyard::__private::enqueue(#job))),
    };
    quote! {
        #(#docs)*
        #(#inherited)*
        #deprecation
        #[allow(dead_code)]
        #visibility #asyncness fn #ident(#(#parameters),*)
            -> ::core::result::Result<::taskyard::JobId, ::taskyard::Error>
        {
            #body
        }
    }
}
