//! Finding a resource's server, by its mark or else by who claims it.

use std::sync::Arc;

use serde_json::json;

use super::only;
use crate::{
    route::{Backend, Reach, uris::template_matches},
    upstream::Client,
    wire::{Failure, ListKind, code},
};

impl Reach<'_> {
    /// The server of a URI, and the URI as that server knows it.
    pub async fn find_uri(
        &self,
        uri: &str,
        client: &Client,
    ) -> Result<(&Arc<Backend>, String), Failure> {
        let not_found = |why: &str| {
            Failure::new(
                code::RESOURCE_NOT_FOUND,
                format!("Resource not found: {uri:.500}{why}"),
            )
            .with_data(json!({ "uri": uri }))
        };
        let backends = || self.backends_for(ListKind::Resources);
        let is_bare = |backend: &&Arc<Backend>| self.is_transparent() || backend.mark.is_none();
        let lists_it = |backend: &Arc<Backend>| {
            self.known_table(backend, ListKind::Resources, client)
                .is_some_and(|table| table.lists(uri))
        };
        // An unprefixed server's own URI may look like another's qualified one.
        let qualified = only(
            backends()
                .filter(|backend| !is_bare(backend))
                .filter_map(|backend| Some((backend, backend.mark.as_ref()?.restore(uri)?))),
        );
        let (backend, original) = match (
            qualified.filter(|_| !backends().filter(is_bare).any(lists_it)),
            only(backends()).filter(is_bare),
        ) {
            (Some(found), _) => found,
            (None, Some(sole)) => (sole, uri.to_owned()),
            (None, None) => match self.claimants(uri, client).await.as_deref() {
                Some([one]) => (*one, uri.to_owned()),
                Some([]) => (
                    only(backends().filter(is_bare)).ok_or_else(|| not_found(""))?,
                    uri.to_owned(),
                ),
                Some(_) => {
                    return Err(not_found(
                        "; several servers have it, so use the URI that resources/list gives",
                    ));
                }
                None => {
                    return Err(not_found(
                        "; not every server's resources are known, so use the URI that resources/list gives",
                    ));
                }
            },
        };
        if self.permits_uri(backend, &original) {
            Ok((backend, original))
        } else {
            Err(not_found(""))
        }
    }

    /// The permitted servers that list a bare URI or a template for it; `None` if one's lists are unknown.
    async fn claimants(&self, uri: &str, client: &Client) -> Option<Vec<&Arc<Backend>>> {
        let (resources, templates) = tokio::join!(
            self.parts(ListKind::Resources, client),
            self.parts(ListKind::Templates, client)
        );
        let mut claimants = Vec::new();
        for ((backend, resources), (_, templates)) in resources.into_iter().zip(templates) {
            let resources = backend.table(&resources.ok()?.items, ListKind::Resources, false);
            let templates = backend.table(&templates.ok()?.items, ListKind::Templates, false);
            let expands = templates
                .entries
                .iter()
                .any(|entry| *entry.original == *uri || template_matches(&entry.original, uri));
            claimants.extend(
                ((resources.lists(uri) || expands) && self.permits_uri(backend, uri))
                    .then_some(backend),
            );
        }
        Some(claimants)
    }
}
