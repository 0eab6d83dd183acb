//! Rate limits for all replicas together, or for each by itself while the store is down.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;

use crate::{
    access::Rates,
    cluster::Cluster,
    config::RateLimit,
    route::{Bucket, Throttle},
};

pub(crate) struct SharedRates(pub Arc<Cluster>, pub Rates);

impl Throttle for SharedRates {
    fn admit<'a>(
        &'a self,
        bucket: Bucket<'a>,
        limit: RateLimit,
    ) -> BoxFuture<'a, Result<(), Duration>> {
        Box::pin(async move {
            match self.0.count(&bucket.key(), limit).await {
                Ok(verdict) => verdict,
                Err(_) => Throttle::admit(&self.1, bucket, limit).await,
            }
        })
    }
}
