//! Putting a gateway together from its parts.

use std::sync::Arc;

use arc_swap::ArcSwap;
use indexmap::IndexMap;
use rmcp::{ServerHandler, ServiceExt};

use super::{Error, Gateway, Inner};
use crate::{
    access::Rates,
    bridge::Bridge,
    cluster::Cluster,
    config::{Config, GatewayConfig},
    front::{Front, Replica, Settings, SharedRates},
    observe::{Audit, Observer},
    route::Router,
    seal::Sealer,
    upstream::{Context, Embedded},
};

/// A gateway that is yet to start. Made by [`Gateway::builder`].
#[must_use]
pub struct Builder {
    config: Config,
    observer: Option<Arc<Observer>>,
    mounted: IndexMap<String, Embedded>,
}

impl Builder {
    pub(super) fn new(config: Config) -> Self {
        Self {
            config,
            observer: None,
            mounted: IndexMap::new(),
        }
    }

    pub(crate) fn observer(mut self, observer: Arc<Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Serves an rmcp server in this process, beside the configured ones.
    ///
    /// `make` is called once for each link, so under the default isolation each client has an
    /// instance of its own. An entry of the same name in the configuration supplies the settings.
    pub fn mount<S: ServerHandler>(
        mut self,
        name: &str,
        make: impl Fn() -> S + Send + Sync + 'static,
    ) -> Self {
        let start = move |pipe| {
            let server = make();
            tokio::spawn(async move {
                if let Ok(running) = server.serve(pipe).await {
                    let _ = running.waiting().await;
                }
            });
        };
        self.mounted.insert(name.to_owned(), Arc::new(start));
        self
    }

    /// Starts the gateway, and its servers in the background. It needs a tokio runtime.
    ///
    /// # Errors
    ///
    /// Fails if a setting can't be used. A server that can't start fails alone, later.
    pub fn build(self) -> Result<Gateway, Error> {
        let settings = &self.config.gateway;
        let observer = self.observer.unwrap_or_else(|| Arc::new(Observer::new()));
        let audit = settings
            .audit
            .as_ref()
            .map(|audit| Audit::open(audit, observer.clone()));
        let (sealer, cluster) = sealer_and_cluster(settings)?;
        let router = Arc::new(Router {
            topology: ArcSwap::default(),
            audit: audit.transpose().map_err(Error::about("gateway.audit"))?,
            sealer,
            context: Arc::new(Context::new(settings, observer)),
            throttle: match &cluster {
                Some(cluster) => Box::new(SharedRates(cluster.clone(), Rates::default())),
                None => Box::new(Rates::default()),
            },
        });
        let front_settings = Settings::new(settings, None).map_err(Error::about("gateway.auth"))?;
        let gateway = Gateway(Arc::new(Inner {
            front: Arc::new(Front::new(
                Arc::new(Bridge::new(router)),
                front_settings,
                cluster.map(Replica::new),
            )),
            initial: settings.clone(),
            mounted: self.mounted,
            bound: Default::default(),
            was_ready: Default::default(),
            reload_error: Default::default(),
            draining: Default::default(),
        }));
        gateway.apply(self.config)?;
        tokio::spawn(super::lifecycle::keep_house(Arc::downgrade(&gateway.0)));
        Ok(gateway)
    }
}

/// Does no I/O, so it also serves to check these settings.
pub(crate) fn sealer_and_cluster(
    settings: &GatewayConfig,
) -> Result<(Arc<Sealer>, Option<Arc<Cluster>>), Error> {
    let sealer = Arc::new(Sealer::new(settings).map_err(Error::about("gateway.secret"))?);
    let join = |config| Cluster::new(config, sealer.clone()).map(Arc::new);
    let cluster = settings.cluster.as_ref().map(join).transpose();
    Ok((sealer, cluster.map_err(Error::about("gateway.cluster"))?))
}
