//! What one caller can reach. Every list, call, read, subscription and completion asks here.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Backend, Caller, Endpoint, Router, Topology,
    policy::{Profile, Rule},
};
use crate::wire::ListKind;

pub(crate) struct Reach<'a> {
    pub(super) router: &'a Arc<Router>,
    pub(super) caller: &'a Caller,
    pub(super) topology: Arc<Topology>,
    /// The positions of the rules that are for this caller.
    pub(super) grants: SmallVec<[u32; 4]>,
}

impl Router {
    pub fn reach<'a>(self: &'a Arc<Self>, caller: &'a Caller) -> Reach<'a> {
        let topology = self.topology.load_full();
        let grants = (0..)
            .zip(&topology.rules)
            .filter(|(_, rule)| rule.is_for(&caller.principal));
        Reach {
            router: self,
            caller,
            grants: grants.map(|(position, _)| position).collect(),
            topology,
        }
    }

    /// A server that is hidden from the principal has no endpoint.
    pub fn serves(&self, endpoint: &Endpoint, principal: &super::Principal) -> bool {
        match endpoint {
            Endpoint::Merged => true,
            Endpoint::Profile(name) => self.topology.load().profiles.contains_key(&**name),
            Endpoint::Server(name) => {
                let topology = self.topology.load();
                let granted = topology
                    .rules
                    .iter()
                    .any(|rule| rule.is_for(principal) && rule.reaches(name));
                topology.backend(name).is_some() && (granted || topology.rules.is_empty())
            }
        }
    }
}

impl Reach<'_> {
    pub(super) fn is_transparent(&self) -> bool {
        self.caller.endpoint.is_transparent()
    }

    pub(super) fn profile(&self) -> Option<&Profile> {
        match &self.caller.endpoint {
            Endpoint::Profile(name) => self.topology.profiles.get(&**name),
            _ => None,
        }
    }

    fn is_granted(&self, test: impl Fn(&Rule) -> bool) -> bool {
        let rules = &self.topology.rules;
        rules.is_empty()
            || self
                .grants
                .iter()
                .filter_map(|position| rules.get(*position as usize))
                .any(test)
    }

    /// Whether the endpoint has this server, and the caller has been granted any of it.
    pub fn sees(&self, server: &str) -> bool {
        let on_endpoint = match &self.caller.endpoint {
            Endpoint::Merged => true,
            Endpoint::Server(name) => **name == *server,
            Endpoint::Profile(_) => self
                .profile()
                .is_some_and(|profile| profile.includes(server)),
        };
        on_endpoint && self.is_granted(|rule| rule.reaches(server))
    }

    pub(super) fn backends(&self) -> impl Iterator<Item = &Arc<Backend>> {
        self.topology
            .backends
            .iter()
            .filter(|backend| self.sees(backend.name()))
    }

    pub(super) fn backend(&self, name: &str) -> Option<&Arc<Backend>> {
        self.topology.backend(name).filter(|_| self.sees(name))
    }

    /// The servers that may have items of this kind for the caller.
    pub(super) fn backends_for(&self, kind: ListKind) -> impl Iterator<Item = &Arc<Backend>> {
        self.backends()
            .filter(move |backend| kind == ListKind::Tools || self.has_all_of(backend))
    }

    pub(super) fn has_all_of(&self, backend: &Backend) -> bool {
        self.is_granted(|rule| rule.grants(backend.name(), None))
    }

    /// Judges an item that has passed its server's own filters, by its original name.
    pub(super) fn permits(&self, backend: &Backend, kind: ListKind, original: &str) -> bool {
        let tool = (kind == ListKind::Tools).then_some(original);
        let in_profile = self
            .profile()
            .zip(tool)
            .is_none_or(|(profile, tool)| profile.includes_tool(backend.name(), tool));
        in_profile && self.is_granted(|rule| rule.grants(backend.name(), tool))
    }

    pub(super) fn permits_uri(&self, backend: &Backend, original: &str) -> bool {
        self.has_all_of(backend) && backend.offers(ListKind::Resources, original)
    }

    pub(super) fn varies_by_caller(&self, backend: &Backend) -> bool {
        !self.topology.rules.is_empty() || backend.config.forward != Default::default()
    }

    /// Whether anything of this kind could be hidden from the caller.
    pub(super) fn is_restricted(&self, backend: &Backend, kind: ListKind) -> bool {
        let by_profile = kind == ListKind::Tools
            && self
                .profile()
                .is_some_and(|profile| profile.filters_tools(backend.name()));
        by_profile || backend.is_filtered(kind) || !self.has_all_of(backend)
    }
}
