//! What is written between an attribute's parentheses.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::{Error, Ident, Lit, Result, Token};

const KEYS: &str = "the options are `name`, `timeout`, `retries`, `backoff`, `queue`, `priority`, \
                    `delay` and `alias`";

#[derive(Default)]
pub struct Options {
    name: Option<String>,
    timeout: Option<Duration>,
    retries: Option<u32>,
    backoff: Option<Duration>,
    queue: Option<String>,
    priority: Option<i32>,
    delay: Option<Duration>,
    aliases: Vec<String>,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        syn::meta::parser(|option| options.set(&option, KEYS)).parse2(tokens)?;
        Ok(options)
    }

    /// `keys` says which there are, in case this is none of them.
    pub fn set(&mut self, option: &ParseNestedMeta<'_>, keys: &str) -> Result<()> {
        let key = option.path.to_token_stream().to_string();
        let repeated = match key.as_str() {
            "name" => self.name.replace(name(option)?).is_some(),
            "timeout" => self.timeout.replace(timeout(option)?).is_some(),
            "retries" => self.retries.replace(count(option)?).is_some(),
            "backoff" => self.backoff.replace(duration(option)?).is_some(),
            "queue" => self.queue.replace(name(option)?).is_some(),
            "priority" => self.priority.replace(priority(option)?).is_some(),
            "delay" => self.delay.replace(duration(option)?).is_some(),
            "alias" => return name(option).map(|alias| self.aliases.push(alias)),
            _ => return Err(option.error(format!("unknown option `{key}`; {keys}"))),
        };
        once(option, repeated)
    }

    #[cfg(feature = "queue")]
    pub fn queue(&self) -> Option<&str> {
        self.queue.as_deref()
    }

    /// The name of the task that is defined as `ident`.
    pub fn name_or(&self, ident: &Ident) -> String {
        self.name.clone().unwrap_or_else(|| ident.unraw().to_string())
    }

    /// A constant expression of taskyard's own `Options`.
    pub fn defaults(&self) -> TokenStream {
        let timeout = optional(self.timeout.map(duration_tokens));
        let retries = optional(self.retries);
        let backoff = optional(self.backoff.map(duration_tokens));
        quote!(::taskyard::__private::Options {
            timeout: #timeout,
            retries: #retries,
            backoff: #backoff,
        })
    }

    /// A constant expression of taskyard's own `Storage`.
    pub fn storage(&self) -> TokenStream {
        let queue = optional(self.queue.as_ref());
        let priority = optional(self.priority);
        let delay = optional(self.delay.map(duration_tokens));
        let aliases = &self.aliases;
        quote!(::taskyard::__private::Storage {
            queue: #queue,
            priority: #priority,
            delay: #delay,
            aliases: &[#(#aliases),*],
        })
    }
}

pub fn once(option: &ParseNestedMeta<'_>, is_repeated: bool) -> Result<()> {
    if is_repeated {
        let key = option.path.to_token_stream();
        return Err(option.error(format!("`{key}` is given twice; keep one")));
    }
    Ok(())
}

/// Reads `= literal`. `read` refuses a literal of the wrong kind, which `example` then shows.
pub fn value<T>(
    option: &ParseNestedMeta<'_>,
    example: &str,
    read: impl FnOnce(Lit) -> Option<T>,
) -> Result<T> {
    let literal = option.input.parse::<Token![=]>().and_then(|_| option.input.parse());
    literal.ok().and_then(read).ok_or_else(|| {
        let key = option.path.to_token_stream();
        option.error(format!("write this option like `{key} = {example}`"))
    })
}

fn name(option: &ParseNestedMeta<'_>) -> Result<String> {
    let name = value(option, "\"resize\"", |literal| match literal {
        Lit::Str(text) => Some(text.value()).filter(|name| !name.trim().is_empty()),
        _ => None,
    })?;
    match u8::try_from(name.len()) {
        Ok(_) => Ok(name),
        Err(_) => Err(option.error("a name has at most 255 bytes; write a shorter one")),
    }
}

fn priority(option: &ParseNestedMeta<'_>) -> Result<i32> {
    value(option, "-1", |literal| match literal {
        Lit::Int(number) if matches!(number.suffix(), "" | "i32") => number.base10_parse().ok(),
        _ => None,
    })
}

fn count(option: &ParseNestedMeta<'_>) -> Result<u32> {
    value(option, "3", |literal| match literal {
        Lit::Int(number) if matches!(number.suffix(), "" | "u32") => number.base10_parse().ok(),
        _ => None,
    })
}

pub fn duration(option: &ParseNestedMeta<'_>) -> Result<Duration> {
    let text = value(option, "\"15s\"", |literal| match literal {
        Lit::Str(text) => Some(text),
        _ => None,
    })?;
    humantime::parse_duration(&text.value()).map_err(|cause| {
        Error::new(text.span(), format!("write a duration like \"250ms\" or \"1h 30m\": {cause}"))
    })
}

fn timeout(option: &ParseNestedMeta<'_>) -> Result<Duration> {
    match duration(option)? {
        Duration::ZERO => Err(option.error("no job can end in no time; leave `timeout` out")),
        limit => Ok(limit),
    }
}

pub fn duration_tokens(duration: Duration) -> TokenStream {
    let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanoseconds))
}

pub fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
