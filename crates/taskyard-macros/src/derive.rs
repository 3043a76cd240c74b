//! `Clone` and `Debug` for a call. This is a derive because a derive sees only the fields that `cfg`
//! leaves, and a `where` clause cannot have conditions.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Result};

pub fn clone_and_debug(item: &DeriveInput) -> Result<TokenStream> {
    let call = &item.ident;
    let Data::Struct(data) = &item.data else {
        return Err(Error::new_spanned(call, "a call is a struct"));
    };
    let label = call.unraw().to_string();
    let types: Vec<_> = data.fields.iter().map(|field| &field.ty).collect();
    let fields: Vec<_> = data.fields.iter().flat_map(|field| &field.ident).collect();
    let labels = fields.iter().map(|field| field.unraw().to_string());
    // A false bound with no generics would be an error. With `for<'__any>` it only disables the impl.
    Ok(quote! {
        #[automatically_derived]
        impl ::core::clone::Clone for #call where #(for<'__any> #types: ::core::clone::Clone,)* {
            fn clone(&self) -> Self {
                Self { #(#fields: ::core::clone::Clone::clone(&self.#fields),)* }
            }
        }

        #[automatically_derived]
        impl ::core::fmt::Debug for #call where #(for<'__any> #types: ::core::fmt::Debug,)* {
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __formatter.debug_struct(#label) #(.field(#labels, &self.#fields))* .finish()
            }
        }
    })
}
