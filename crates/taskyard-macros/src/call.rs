//! Writes the struct that stands for a call of a function, and makes it a task.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::function::Function;
use crate::options::Options;
use crate::parameter::{Kind, Parameter};
use crate::task_impl;

pub fn expand(function: &Function, options: &Options) -> TokenStream {
    let inherited = &function.inherited;
    let call = generated(&function.ident);
    let name = options.name_or(&function.ident);
    let checks = checks(function);
    let definition = definition(function, &call);
    let constructor = constructor(function, &call);
    let task = task(function, &call, &task_impl::constants(&name, options));
    let registration = task_impl::registration(&call, &name, options);
    quote! {
        #(#inherited)*
        const _: () = { #checks };

        #(#inherited)*
        #definition

        #(#inherited)*
        const _: () = {
            #constructor
            #task
            #registration
        };
    }
}

/// A span at `place` that lints take for this macro's, and so leave alone.
fn at(place: Span) -> Span {
    Span::call_site().located_at(place)
}

fn generated(ident: &Ident) -> Ident {
    let mut ident = ident.clone();
    ident.set_span(at(ident.span()));
    ident
}

/// The parameters that are arguments, each with its field's name and attributes.
fn arguments(function: &Function) -> impl Iterator<Item = (&Parameter, Ident, &[syn::Attribute])> {
    function.parameters.iter().filter_map(|parameter| match &parameter.kind {
        Kind::Argument { name, field_attributes } => {
            Some((parameter, generated(name), &field_attributes[..]))
        }
        Kind::State { .. } => None,
    })
}

fn definition(function: &Function, call: &Ident) -> TokenStream {
    let visibility = &function.visibility;
    let fields = arguments(function).map(|(Parameter { conditions, ty, .. }, name, attributes)| {
        let is_documented = attributes.iter().any(|attribute| attribute.path().is_ident("doc"));
        let doc = format!("The argument `{}`.", name.unraw());
        let doc = (!is_documented).then(|| quote!(#[doc = #doc]));
        quote!(#(#conditions)* #doc #(#attributes)* #visibility #name: #ty)
    });
    let doc = format!("A call of the task `{}`. Its fields are the arguments.", call.unraw());
    quote! {
        #[doc = #doc]
        #[derive(
            ::taskyard::__private::serde::Serialize,
            ::taskyard::__private::serde::Deserialize,
            ::taskyard::__private::CloneAndDebug,
        )]
        #[serde(crate = "::taskyard::__private::serde")]
        #[allow(clippy::pub_underscore_fields)]
        #visibility struct #call { #(#fields,)* }
    }
}

/// The arguments as the parameters of a function, and as the values that it passes on.
pub fn parameters(function: &Function) -> (Vec<TokenStream>, Vec<TokenStream>) {
    arguments(function)
        .map(|(Parameter { conditions, ty, .. }, name, _)| {
            (quote!(#(#conditions)* #name: #ty), quote!(#(#conditions)* #name))
        })
        .unzip()
}

fn constructor(function: &Function, call: &Ident) -> TokenStream {
    let Function { visibility, deprecation, .. } = function;
    let (parameters, fields) = parameters(function);
    let doc = format!("Makes a job that calls `{}` in a worker.", call.unraw());
    quote! {
        impl #call {
            #[doc = #doc]
            #deprecation
            #[inline]
            #visibility fn job(#(#parameters),*) -> ::taskyard::Job<Self> {
                ::taskyard::__private::job_of(Self { #(#fields),* })
            }
        }
    }
}

fn task(function: &Function, call: &Ident, constants: &TokenStream) -> TokenStream {
    let output = &function.output;
    let returned = quote!(<#output as ::taskyard::__private::Returned<__IS_RESULT>>);
    let (states, invocation) = invocation(function);
    // `Output` is a parameter because a public task may return a private type, as a function may,
    // and an associated type must not name one.
    quote! {
        use ::taskyard::__private::Otherwise as _;

        const __IS_RESULT: bool = ::taskyard::__private::Question::<#output>::IS_RESULT;

        impl<__Output> ::taskyard::Task for #call
        where
            #returned::Value: ::taskyard::__private::Identity<Itself = __Output>,
            __Output: ::taskyard::__private::Sendable,
        {
            type Output = __Output;

            #constants

            fn run(self) -> ::core::result::Result<__Output, ::taskyard::TaskError> {
                #states
                ::taskyard::__private::finish!(#returned::split(#invocation))
            }
        }
    }
}

/// The statements that take the function's states, and the expression that then calls it.
fn invocation(function: &Function) -> (TokenStream, TokenStream) {
    let mut states = TokenStream::new();
    let mut values = Vec::new();
    for (index, Parameter { conditions, ty, kind }) in function.parameters.iter().enumerate() {
        let value = match kind {
            Kind::Argument { name, .. } => {
                let field = generated(name);
                quote!(self.#field)
            }
            Kind::State { mutable } => {
                let state = format_ident!("__state{index}", span = Span::mixed_site());
                let mutable = mutable.then(|| quote!(mut));
                let take = quote_spanned!(at(ty.span())=> ::taskyard::__private::lend::<#ty>);
                let taken = match function.is_async {
                    true => quote!(::taskyard::__private::runtime::within(#take)),
                    false => quote!(#take()),
                };
                states.extend(quote!(#(#conditions)* let #mutable #state = #taken?;));
                quote!(&#mutable *#state)
            }
        };
        values.push(quote!(#(#conditions)* #value));
    }
    let ident = generated(&function.body);
    let owner = function.owner.as_ref().map(|owner| quote!(<#owner>::));
    let mut invocation = quote!(#owner #ident(#(#values),*));
    if function.is_async {
        invocation = quote!(::taskyard::__private::runtime::block_on(async { #invocation.await })?);
    }
    (states, invocation)
}

/// What only the compiler can check, since a type has many spellings.
fn checks(function: &Function) -> TokenStream {
    let mut checks = TokenStream::new();
    // An attribute such as `with` or `skip` may make up for a missing impl.
    let plain = arguments(function)
        .filter(|(.., attributes)| attributes.iter().all(|it| it.path().is_ident("doc")));
    for (Parameter { conditions, ty, .. }, ..) in plain {
        checks.extend(quote_spanned! {at(ty.span())=>
            #(#conditions)* ::taskyard::__private::check_argument::<#ty>();
        });
    }

    let states = function.parameters.iter().filter(|it| matches!(it.kind, Kind::State { .. }));
    for (index, Parameter { conditions, ty, .. }) in states.clone().enumerate() {
        for Parameter { conditions: earlier_conditions, ty: earlier, .. } in
            states.clone().take(index)
        {
            checks.extend(quote_spanned! {at(ty.span())=>
                #(#conditions)* #(#earlier_conditions)*
                {
                    use ::taskyard::__private::Otherwise as _;
                    ::core::assert!(
                        !::taskyard::__private::Question::<(#earlier, #ty)>::IS_SAME_TWICE,
                        "a worker has one of each state; take it once, or wrap the second in a type of its own",
                    );
                }
            });
        }
    }
    checks
}
