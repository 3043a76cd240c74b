//! What the spelling of a type shows.

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Lifetime, Result, Type, TypeImplTrait, TypeReference};

/// The type without parentheses, including the invisible ones of a `macro_rules!` argument.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// What to write in place of a reference to `borrowed`, if that is one of the usual slices.
pub fn owner_of(borrowed: &Type) -> Option<String> {
    match bare(borrowed) {
        Type::Slice(slice) => Some(match bare(&slice.elem) {
            Type::Path(element) if element.path.get_ident().is_some() => {
                format!("Vec<{}>", element.to_token_stream())
            }
            _ => "Vec<_>".into(),
        }),
        Type::Path(named) => match named.path.segments.last()?.ident.to_string().as_str() {
            "str" => Some("String".into()),
            "Path" => Some("PathBuf".into()),
            "OsStr" => Some("OsString".into()),
            "CStr" => Some("CString".into()),
            _ => None,
        },
        _ => None,
    }
}

/// The error for a `reference` in a value that has to cross.
pub fn cannot_cross(reference: &TypeReference) -> Error {
    let owner = owner_of(&reference.elem).map_or("an owned type".into(), |ty| format!("`{ty}`"));
    let message = format!("a reference cannot cross to another process; write {owner} instead");
    Error::new_spanned(reference, message)
}

/// Refuses a type that borrows or has no name. `&'static` passes: it can be an error's message, or
/// be skipped by serde.
pub fn check_owned(ty: &Type) -> Result<()> {
    struct Check(Result<()>);

    impl Visit<'_> for Check {
        fn visit_type_reference(&mut self, reference: &TypeReference) {
            match &reference.lifetime {
                Some(lifetime) if lifetime.ident == "static" => {
                    visit::visit_type_reference(self, reference);
                }
                _ => self.0 = Err(cannot_cross(reference)),
            }
        }

        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            if lifetime.ident == "_" {
                let message =
                    "a borrow cannot cross to another process; write an owned type instead";
                self.0 = Err(Error::new_spanned(lifetime, message));
            }
        }

        fn visit_type_impl_trait(&mut self, unnamed: &TypeImplTrait) {
            let message =
                "a worker has to know a task's types; write a concrete type, not `impl Trait`";
            self.0 = Err(Error::new_spanned(unnamed, message));
        }
    }

    let mut check = Check(Ok(()));
    check.visit_type(ty);
    check.0
}

/// `ty` as it is written outside the `impl` block of `owner`.
pub fn without_self(ty: &Type, owner: Option<&Type>) -> Type {
    struct Replace<'a>(&'a Type);

    impl Replace<'_> {
        /// Turns `Self::Item` into `<Owner>::Item`.
        fn qualified<T: syn::parse::Parse>(&self, path: &syn::Path) -> Option<T> {
            let (owner, rest) = (self.0, path.segments.iter().skip(1));
            (path.segments.first()?.ident == "Self")
                .then(|| syn::parse_quote!(<#owner> #(::#rest)*))
        }
    }

    impl VisitMut for Replace<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            let Type::Path(named) = ty else { return };
            if named.path.is_ident("Self") {
                *ty = self.0.clone();
            } else if let Some(qualified) = self.qualified(&named.path) {
                *ty = qualified;
            }
        }

        fn visit_expr_path_mut(&mut self, named: &mut syn::ExprPath) {
            visit_mut::visit_expr_path_mut(self, named);
            if let Some(qualified) = self.qualified(&named.path) {
                *named = qualified;
            }
        }
    }

    let mut ty = ty.clone();
    if let Some(owner) = owner {
        Replace(owner).visit_type_mut(&mut ty);
    }
    ty
}
