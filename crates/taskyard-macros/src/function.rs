//! A function or method, checked to be fit for a task.

use syn::{Attribute, Error, Ident, Meta, Result, ReturnType, Safety, Signature, Type, Visibility};

use crate::parameter::Parameter;
use crate::types;

pub struct Function {
    pub ident: Ident,
    /// The function that does the work, which `#[background]` renames.
    pub body: Ident,
    pub visibility: Visibility,
    /// The type whose `impl` block it is in.
    pub owner: Option<Type>,
    pub is_async: bool,
    pub parameters: Vec<Parameter>,
    pub output: Type,
    /// Attributes that hold for the generated items too: conditions and allowed lints.
    pub inherited: Vec<Attribute>,
    pub deprecation: Option<Attribute>,
}

impl Function {
    /// Reads a function, and takes off its parameters the attributes that only fields can have.
    pub fn take(
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &mut Signature,
        owner: Option<&Type>,
    ) -> Result<Self> {
        // Visits every parameter before any error returns, so that none keeps such an attribute.
        let parameters: Vec<_> =
            signature.inputs.iter_mut().map(|input| Parameter::take(input, owner)).collect();
        check(signature)?;
        let deprecation = attributes.iter().find(|it| it.path().is_ident("deprecated")).cloned();
        let mut inherited: Vec<_> = inherited(attributes).collect();
        if deprecation.is_some() {
            inherited.push(syn::parse_quote!(#[allow(deprecated)]));
        }
        if never_returns(&signature.output) {
            inherited.push(syn::parse_quote!(#[allow(unreachable_code)]));
        }
        // A method is no more visible than its type, but the struct beside it can be.
        if owner.is_some() {
            inherited.push(syn::parse_quote!(#[allow(private_interfaces)]));
        }
        Ok(Self {
            ident: signature.ident.clone(),
            body: signature.ident.clone(),
            visibility: visibility.clone(),
            owner: owner.cloned(),
            is_async: signature.asyncness.is_some(),
            parameters: parameters.into_iter().collect::<Result<_>>()?,
            output: output(&signature.output, owner)?,
            inherited,
            deprecation,
        })
    }
}

fn check(signature: &Signature) -> Result<()> {
    if let Safety::Unsafe(keyword) = &signature.safety {
        let message = "anyone may submit a job, so a task cannot be `unsafe`; \
                       write an `unsafe` block in its body";
        return Err(Error::new_spanned(keyword, message));
    }
    if !signature.generics.params.is_empty() {
        let message =
            "a task cannot be generic; write one with concrete types that calls this function";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    if let Some(keyword) = &signature.asyncness
        && !cfg!(feature = "tokio")
    {
        let message = "an async task needs taskyard's `tokio` feature; \
                       add `features = [\"tokio\"]` to the dependency in Cargo.toml";
        return Err(Error::new_spanned(keyword, message));
    }
    Ok(())
}

fn never_returns(written: &ReturnType) -> bool {
    matches!(written, ReturnType::Type(_, ty) if matches!(types::bare(ty), Type::Never(_)))
}

fn output(written: &ReturnType, owner: Option<&Type>) -> Result<Type> {
    let ReturnType::Type(_, ty) = written else { return Ok(syn::parse_quote!(())) };
    match types::bare(ty) {
        // `!` cannot be a type's parameter, but it coerces to `()`.
        Type::Never(_) => Ok(syn::parse_quote!(())),
        Type::Reference(reference) => Err(types::cannot_cross(reference)),
        _ => types::check_owned(ty).map(|()| types::without_self(ty, owner)),
    }
}

/// Those of an item's `attributes` that the items generated beside it need too.
pub fn inherited(attributes: &[Attribute]) -> impl Iterator<Item = Attribute> {
    attributes.iter().filter_map(|attribute| {
        let Meta::List(list) = &attribute.meta else { return None };
        let arguments = &list.tokens;
        match list.path.get_ident()?.to_string().as_str() {
            "cfg" => Some(syn::parse_quote!(#[cfg(#arguments)])),
            "doc" if arguments.to_string() == "hidden" => Some(syn::parse_quote!(#[doc(hidden)])),
            "allow" | "expect" => Some(syn::parse_quote!(#[allow(#arguments)])),
            _ => None,
        }
    })
}
