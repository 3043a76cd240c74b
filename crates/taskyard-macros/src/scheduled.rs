//! The options that only `#[scheduled]` has, and the item that tells services of them.

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, Lit, Result};
use taskyard_timing::Keys;

use crate::call;
use crate::function::Function;
use crate::options::{self, Options, duration, duration_tokens, optional, value};
use crate::parameter::Kind;

const KEYS: &str = "the options are `fixed_delay`, `fixed_rate`, `cron`, `zone`, `initial_delay`, \
                    `overlap`, `catch_up`, `name`, `timeout`, `retries`, `backoff`, `queue`, \
                    `priority` and `alias`";

#[derive(Default)]
struct Timing {
    fixed_delay: Option<Duration>,
    fixed_rate: Option<Duration>,
    cron: Option<String>,
    zone: Option<String>,
    initial_delay: Option<Duration>,
    overlap: Option<bool>,
    catch_up: Option<bool>,
}

/// Gives the items that make the function a task with a schedule.
pub fn expand(function: &Function, tokens: TokenStream) -> Result<TokenStream> {
    let (mut timing, mut options, mut places) = (Timing::default(), Options::default(), Vec::new());
    let set = |option: ParseNestedMeta<'_>| {
        let key = option.path.to_token_stream().to_string();
        let repeated = match key.as_str() {
            "fixed_delay" => timing.fixed_delay.replace(duration(&option)?).is_some(),
            "fixed_rate" => timing.fixed_rate.replace(duration(&option)?).is_some(),
            "cron" => timing.cron.replace(text(&option, "\"30 2 * * *\"")?).is_some(),
            "zone" => timing.zone.replace(text(&option, "\"Europe/Berlin\"")?).is_some(),
            "initial_delay" => timing.initial_delay.replace(duration(&option)?).is_some(),
            "overlap" => timing.overlap.replace(flag(&option, "true")?).is_some(),
            "catch_up" => timing.catch_up.replace(flag(&option, "false")?).is_some(),
            "delay" => return Err(option.error("write `initial_delay` or `fixed_delay`")),
            _ => return options.set(&option, KEYS),
        };
        places.push((key, option.path.span()));
        options::once(&option, repeated)
    };
    syn::meta::parser(set).parse2(tokens)?;

    let Timing { fixed_delay, fixed_rate, initial_delay, .. } = timing;
    let (cron, zone) = (timing.cron.as_deref(), timing.zone.as_deref());
    let (overlap, catch_up) = (timing.overlap.unwrap_or(false), timing.catch_up.unwrap_or(true));
    Keys { fixed_delay, fixed_rate, cron, zone, initial_delay, overlap }.rhythm().map_err(
        |problem| {
            let place = places.iter().find(|(key, _)| Some(key.as_str()) == problem.key);
            Error::new(place.map_or(Span::call_site(), |&(_, span)| span), problem.message)
        },
    )?;
    refuse_arguments(function)?;

    let (task, inherited) = (options.name_or(&function.ident), &function.inherited);
    let [fixed_delay, fixed_rate, initial_delay] =
        [fixed_delay, fixed_rate, initial_delay].map(|span| optional(span.map(duration_tokens)));
    let [queue, cron, zone] = [options.queue(), cron, zone].map(optional);
    let call = call::expand(function, &options);
    Ok(quote! {
        #call

        #(#inherited)*
        const _: () = {
            ::taskyard::__private::inventory::submit! {
                ::taskyard::__private::Declaration {
                    task: #task,
                    queue: #queue,
                    fixed_delay: #fixed_delay,
                    fixed_rate: #fixed_rate,
                    cron: #cron,
                    zone: #zone,
                    initial_delay: #initial_delay,
                    overlap: #overlap,
                    catch_up: #catch_up,
                }
            }
        };
    })
}

fn refuse_arguments(function: &Function) -> Result<()> {
    for parameter in &function.parameters {
        if let Kind::Argument { name, .. } = &parameter.kind {
            let message = "nothing would supply this argument; write `#[task]`, and give the \
                           schedule in the configuration file or to `Queue::add_schedule`";
            return Err(Error::new_spanned(name, message));
        }
    }
    Ok(())
}

fn text(option: &ParseNestedMeta<'_>, example: &str) -> Result<String> {
    value(option, example, |literal| match literal {
        Lit::Str(text) => Some(text.value()),
        _ => None,
    })
}

fn flag(option: &ParseNestedMeta<'_>, example: &str) -> Result<bool> {
    value(option, example, |literal| match literal {
        Lit::Bool(flag) => Some(flag.value),
        _ => None,
    })
}
