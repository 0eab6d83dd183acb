//! One entry for each owner: its holder, how often it has moved, and its sealed record.

use std::time::Duration;

use super::{
    Cluster, Unavailable,
    store::{hidden_key, key},
};

pub(super) const FIND: &str = "
local holder, epoch = unpack(redis.call('HMGET', KEYS[1], 'holder', 'epoch'))
local settling = redis.call('EXISTS', KEYS[2]) == 0 and 'back' or redis.call('GET', KEYS[3])
local is_leased = holder and redis.call('ZSCORE', KEYS[2], holder)
return {holder or '', epoch or '-1', is_leased and 1 or 0,
  redis.call('HSTRLEN', KEYS[1], 'record') > 0 and 1 or 0, settling or ''}";

/// Succeeds only if the entry is as it was found, and its holder still has no lease.
pub(super) const TAKE: &str = "
local taker, found_holder, found_epoch, life = unpack(ARGV)
local holder, epoch, record = unpack(redis.call('HMGET', KEYS[1], 'holder', 'epoch', 'record'))
if (holder or '') ~= found_holder or (epoch or '-1') ~= found_epoch
  or holder ~= taker and redis.call('EXISTS', KEYS[2]) == 1 then return false end
redis.call('HSET', KEYS[1], 'holder', taker, 'epoch', found_epoch + 1)
redis.call('PEXPIRE', KEYS[1], life)
return record or ''";

/// Succeeds unless another has taken the entry since. One that has ever moved is kept after its
/// end, so that a former holder that wakes up doesn't bring it back.
pub(super) const WRITE: &str = "
local writer, own_epoch, next_holder, record, life = unpack(ARGV)
local holder, epoch = unpack(redis.call('HMGET', KEYS[1], 'holder', 'epoch'))
if holder and holder ~= writer and epoch - own_epoch >= 0 then return 0 end
if next_holder == '' and record == '' and own_epoch == '0' then
  redis.call('DEL', KEYS[1])
else
  redis.call('HSET', KEYS[1], 'holder', next_holder, 'epoch', own_epoch, 'record', record)
  redis.call('PEXPIRE', KEYS[1], life)
end
return 1";

/// What the store says of an owner.
pub(crate) struct Entry {
    pub holder: Option<String>,
    pub is_leased: bool,
    pub has_record: bool,
    /// The store is so new that a holder may be yet to write the entry.
    pub may_be_missing: bool,
    /// The store has been away, and may have come back empty or with older entries.
    pub may_be_lost: bool,
    epoch: i64,
}

/// What a holder writes.
#[derive(Clone, Copy)]
pub(crate) enum Tenure<'a> {
    Held(&'a [u8]),
    HandedOver(&'a [u8]),
    Ended,
}

/// The number is the version of the record.
fn context(name: &str) -> [&[u8]; 2] {
    [b"record/1", name.as_bytes()]
}

impl Cluster {
    pub async fn find(&self, name: &str) -> Result<Entry, Unavailable> {
        let mut script = self.store.scripts.find.key(hidden_key("owner", name));
        script.key(key("members", "all"));
        script.key(key("settling", "all"));
        let (holder, epoch, is_leased, has_record, settling): (String, _, _, _, String) =
            self.store.run(&script).await?;
        Ok(Entry {
            holder: Some(holder).filter(|holder| !holder.is_empty()),
            is_leased,
            has_record,
            may_be_missing: epoch < 0 && !settling.is_empty(),
            may_be_lost: settling == "back",
            epoch,
        })
    }

    /// Becomes the holder, unless another was quicker. Returns the new epoch and the record, which
    /// is empty if there is none that this replica can open.
    pub async fn take(
        &self,
        name: &str,
        found: &Entry,
        life: Duration,
    ) -> Result<Option<(u64, Vec<u8>)>, Unavailable> {
        let holder = found.holder.as_deref().unwrap_or_default();
        let mut script = self.store.scripts.take.key(hidden_key("owner", name));
        script.key(key("lease", holder));
        script.arg((&self.id, holder, found.epoch, life.as_millis() as u64));
        let sealed: Option<String> = self.store.run(&script).await?;
        Ok(sealed.map(|sealed| {
            let record = self.sealer.open(&context(name), &sealed);
            let epoch = found.epoch.saturating_add(1).unsigned_abs();
            (epoch, record.unwrap_or_default())
        }))
    }

    /// Returns whether the owner was still this replica's.
    pub async fn write(
        &self,
        (name, epoch): (&str, u64),
        tenure: Tenure<'_>,
        life: Duration,
    ) -> Result<bool, Unavailable> {
        let seal = |record| self.sealer.seal(&context(name), record).unwrap_or_default();
        let (holder, record) = match tenure {
            Tenure::Held(record) => (&*self.id, seal(record)),
            Tenure::HandedOver(record) => ("", seal(record)),
            Tenure::Ended => ("", String::new()),
        };
        let mut script = self.store.scripts.write.key(hidden_key("owner", name));
        script.arg((&self.id, epoch, holder, record, life.as_millis() as u64));
        self.store.run(&script).await
    }
}
