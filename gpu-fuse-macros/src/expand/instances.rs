//! The body of a kernel. It is compiled once for each rank that its `const` parameters can be, and with and without its
//! `debug_assert!`s. rustc keeps the instances that a program uses.

use super::{Context, DUMP, launcher};
use crate::contract::MAX_RANK;
use crate::pipeline::{self, Watcher};
use crate::syntax::signature::rank_params;
use crate::syntax::{self, Failure, Function, Instance, Outcome, Signature, Traced, limits, misleading};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::collections::BTreeSet;
use std::fmt::Display;
use syn::ext::IdentExt;
use syn::{Error, Result};

/// Each further one would make seven times as many instances.
const MOST_RANK_PARAMS: usize = 2;

impl Context {
    /// Why no function of the module can be traced, if that is so.
    pub(super) fn check(&self, function: Function) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        function
            .module
            .all_functions()
            .chain([function])
            .try_for_each(|it| misleading::conditional_code(&it.item.block))
    }

    /// The functions of its module that the kernel's host code names are added to `named`.
    pub(super) fn body(&self, kernel: Function, named: &mut BTreeSet<Ident>) -> Result<TokenStream> {
        self.check(kernel)?;
        let params = rank_params(&kernel.item.sig);
        if let Some(extra) = params.get(MOST_RANK_PARAMS) {
            return Err(Error::new(
                extra.span(),
                format!("a kernel has at most {MOST_RANK_PARAMS} parameters for ranks; write this one as a number"),
            ));
        }
        if params.is_empty() {
            return self.of_ranks(kernel, Vec::new(), named).map_err(|failure| failure.error);
        }
        let extend = |all: Vec<Vec<_>>, param: &Ident| {
            all.iter()
                .flat_map(|ranks| (0..=MAX_RANK).map(|rank| [ranks.clone(), vec![(param.clone(), rank)]].concat()))
                .collect()
        };
        let (mut bodies, mut refusals, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for ranks in params.iter().fold(vec![Vec::new()], extend) {
            let (names, values): (Vec<_>, Vec<_>) = ranks.iter().cloned().unzip();
            let is_chosen = quote!(#(#names == #values)&&*);
            match self.of_ranks(kernel, ranks, named) {
                Ok(body) => bodies.push(quote!(if const { #is_chosen } { #body } else)),
                Err(Failure { error, operations, .. }) => {
                    let message = format!("`{}` cannot take the rank {values:?}: {error}", kernel.item.sig.ident);
                    refusals.push(quote!(const { ::core::assert!(!(#is_chosen), "{}", #message) };));
                    errors.push(((operations, values.iter().all(|&rank| rank <= 3)), error));
                }
            }
        }
        // If no rank will do, the mistake shows best with one that gets furthest, and that is a common one.
        match errors.into_iter().max_by_key(|(merit, _)| *merit).filter(|_| bodies.is_empty()) {
            Some((_, error)) => Err(error),
            None => Ok(quote!(#(#refusals)* #(#bodies)* { ::core::unreachable!("no array has this rank") })),
        }
    }

    fn of_ranks(
        &self,
        kernel: Function,
        ranks: Vec<(Ident, usize)>,
        named: &mut BTreeSet<Ident>,
    ) -> Outcome<TokenStream> {
        let signature = Signature::parse(kernel, &ranks)?;
        signature.check_kernel(&kernel.item.sig)?;
        let mut instance = Instance { ranks, has_debug_assertions: true };
        let traced = syntax::trace(kernel, &signature, &instance, &self.namer)?;
        named.extend(traced.host.functions.iter().cloned());
        let (is_twofold, checked) = (traced.has_debug_assertion, self.launcher(kernel, &signature, traced)?);
        if !is_twofold {
            return Ok(checked);
        }
        instance.has_debug_assertions = false;
        let unchecked =
            self.launcher(kernel, &signature, syntax::trace(kernel, &signature, &instance, &self.namer)?)?;
        Ok(quote!(#[cfg(debug_assertions)] { #checked } #[cfg(not(debug_assertions))] { #unchecked }))
    }

    fn launcher(
        &self,
        kernel: Function,
        signature: &Signature,
        Traced { program, host, .. }: Traced,
    ) -> Result<TokenStream> {
        let name = kernel.item.sig.ident.unraw().to_string();
        let is_dumped = std::env::var(DUMP).is_ok_and(|wanted| wanted == name);
        let mut show = |pass: &str, made: &dyn Display| {
            if is_dumped {
                eprintln!("// {name}, after {pass}\n{made}");
            }
        };
        let kernels =
            pipeline::compile(program, Watcher { verifies: is_dumped || cfg!(feature = "verify"), show: &mut show });
        for it in &kernels {
            limits::check_kernel(it.layout.words, it.plan.interface.results.len(), &kernel.item.sig.ident)?;
        }
        Ok(launcher::launcher(signature, host, &kernels, self))
    }
}
