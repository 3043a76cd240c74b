//! A task's parameter: an argument that the caller sends, or a state that the worker keeps.

use syn::punctuated::Punctuated;
use syn::{Attribute, Error, FnArg, Ident, Meta, Pat, ReceiverKind, Result, Token, Type};

use crate::types;

pub struct Parameter {
    /// Its `cfg` attributes, which everything that mentions it needs too.
    pub conditions: Vec<Attribute>,
    /// The argument's type, or the state's without its `&`.
    pub ty: Type,
    pub kind: Kind,
}

pub enum Kind {
    Argument { name: Ident, field_attributes: Vec<Attribute> },
    State { mutable: bool },
}

impl Parameter {
    /// Reads `input`, and takes off it the attributes that only a field can have.
    pub fn take(input: &mut FnArg, owner: Option<&Type>) -> Result<Self> {
        let attributes = match input {
            FnArg::Receiver(receiver) => &mut receiver.attrs,
            FnArg::Typed(typed) => &mut typed.attrs,
        };
        let field_attributes: Vec<_> =
            attributes.extract_if(.., |attribute| is_for_field(&attribute.meta)).collect();
        let conditions =
            attributes.iter().filter(|it| it.path().is_ident("cfg")).cloned().collect();

        let ty = types::without_self(&type_of(input, owner)?, owner);
        if let Type::Reference(reference) = types::bare(&ty) {
            if types::owner_of(&reference.elem).is_some() {
                return Err(types::cannot_cross(reference));
            }
            if let Some(lifetime) = reference.lifetime.as_ref().filter(|it| it.ident != "_") {
                let message = "a state is lent for one job; leave the lifetime out";
                return Err(Error::new_spanned(lifetime, message));
            }
            if let Some(attribute) = field_attributes.iter().find(|it| !it.path().is_ident("doc")) {
                let message = "a reference is a worker's state, which is not sent; remove this";
                return Err(Error::new_spanned(attribute, message));
            }
            types::check_owned(&reference.elem)?;
            let kind = Kind::State { mutable: reference.mutability.is_some() };
            return Ok(Self { conditions, ty: (*reference.elem).clone(), kind });
        }
        types::check_owned(&ty)?;
        Ok(Self {
            conditions,
            ty,
            kind: Kind::Argument { name: name_of(input)?, field_attributes },
        })
    }
}

fn type_of(input: &FnArg, owner: Option<&Type>) -> Result<Type> {
    let receiver = match input {
        FnArg::Typed(typed) => return Ok((*typed.ty).clone()),
        FnArg::Receiver(receiver) => receiver,
    };
    let message = match (&receiver.kind, owner) {
        (_, None) => "a method can be a task only with `#[tasks]` on its `impl` block; add that",
        (ReceiverKind::Reference(and, lifetime, mutable), Some(owner)) => {
            return Ok(syn::parse_quote!(#and #lifetime #mutable #owner));
        }
        (ReceiverKind::Typed(_, ty), _) if matches!(types::bare(ty), Type::Reference(_)) => {
            return Ok((**ty).clone());
        }
        _ => "the worker keeps its state for the next job; write `&self` or `&mut self`",
    };
    Err(Error::new_spanned(receiver, message))
}

fn name_of(input: &FnArg) -> Result<Ident> {
    if let FnArg::Typed(typed) = input
        && let Pat::Ident(binding) = &*typed.pat
    {
        return Ok(binding.ident.clone());
    }
    let message = "a task's arguments are sent by name; give this one a name, \
                   and take it apart in the body if need be";
    Err(Error::new_spanned(input, message))
}

fn is_for_field(attribute: &Meta) -> bool {
    match attribute {
        Meta::List(list) if list.path.is_ident("cfg_attr") => list
            .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .is_ok_and(|parts| parts.iter().skip(1).any(is_for_field)),
        _ => attribute.path().is_ident("serde") || attribute.path().is_ident("doc"),
    }
}
