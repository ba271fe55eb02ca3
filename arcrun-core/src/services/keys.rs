//! API keys, and the sessions that browsers get for them. The store has only the hashes of both.

use serde::{Deserialize, Serialize};

use crate::base::{digest, time};
use crate::model::{Author, Error, ErrorKind, Result};
use crate::store::block_kinds::{API_KEY, SESSION};
use crate::store::{Block, BlockQuery, Store};

const ID_DIGITS: usize = 16;
const SESSION_MS: time::Millis = 7 * 24 * 3_600_000;
/// Before the hash of a key that only reads. The first release would take an unknown scope for `trigger`.
const READS: &str = "read:";

/// What a key may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// Only start stored workflows.
    Trigger,
    /// All that an AI agent may do, with an agent's trust.
    Agent,
    /// Everything, with a person's trust.
    Full,
    /// Only look.
    Read,
}

impl Scope {
    /// Whether a key of this scope may do what takes the `needed` one.
    #[doc(hidden)]
    pub fn allows(self, needed: Self) -> bool {
        self == needed || self == Self::Full || (self == Self::Agent && needed != Self::Full)
    }
}

/// An API key, without its secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ApiKey {
    /// The first 16 hex digits of its SHA-256, by which telemetry knows it too.
    pub id: String,
    /// The one namespace that it sees.
    pub namespace: String,
    /// What it may do.
    pub scope: Scope,
    /// What it is for.
    pub label: String,
    /// When it was made, in RFC 3339.
    pub created_at: String,
}

impl ApiKey {
    fn of(block: &Block) -> Self {
        let field = |name| block.metadata.get(name);
        Self {
            id: block.id.clone(),
            namespace: block.page_name.clone(),
            scope: field("scope").and_then(|scope| Scope::deserialize(scope).ok()).unwrap_or(Scope::Trigger),
            label: field("label").and_then(|label| label.as_str()).unwrap_or_default().into(),
            created_at: time::rfc3339(block.created_at),
        }
    }
}

/// Gives the key, and its secret.
pub(crate) async fn create(store: &Store, scope: Scope, label: &str, author: Author) -> Result<(ApiKey, String)> {
    check_may_manage(author)?;
    let secret = format!("ak_{}", digest::new_secret());
    let hash = digest::sha256_hex(secret.as_bytes());
    let content = if scope == Scope::Read { format!("{READS}{hash}") } else { hash.clone() };
    let mut block =
        Block { page_name: store.namespace().to_string(), ..Block::new(API_KEY, &hash[..ID_DIGITS], content) };
    block.metadata.extend([("scope".into(), serde_json::json!(scope)), ("label".into(), label.into())]);
    let key = ApiKey::of(&block);
    store.shared().put_block(block).await?;
    Ok((key, secret))
}

pub(crate) async fn list(store: &Store, author: Author) -> Result<Vec<ApiKey>> {
    check_may_manage(author)?;
    let query = BlockQuery { page_name: Some(store.namespace().to_string()), ..BlockQuery::new(API_KEY, usize::MAX) };
    Ok(store.shared().blocks(&query).await?.iter().map(ApiKey::of).collect())
}

pub(crate) async fn revoke(store: &Store, id_or_secret: &str, author: Author) -> Result<ApiKey> {
    let hash = digest::sha256_hex(id_or_secret.as_bytes());
    let key = list(store, author).await?.into_iter().find(|key| key.id == id_or_secret || key.id == hash[..ID_DIGITS]);
    let message = format!("the namespace `{}` has no such key", store.namespace());
    let key = key.ok_or_else(|| Error::new(ErrorKind::NotFound, message, "take its id from the list of keys"))?;
    store.shared().delete_block(API_KEY, &key.id).await?;
    Ok(key)
}

/// The key of this secret, in whichever namespace, if it has the `needed` scope.
pub(crate) async fn authenticate(store: &Store, secret: &str, needed: Scope) -> Result<ApiKey> {
    let hash = digest::sha256_hex(secret.as_bytes());
    let block = store.shared().block(API_KEY, &hash[..ID_DIGITS]).await?;
    admit(block.filter(|block| digest::same(block.content.trim_start_matches(READS), &hash)), needed)
}

/// Gives the session's secret. It stands for the key for a week, or until that is revoked.
pub(crate) async fn open_session(store: &Store, key: &ApiKey) -> Result<String> {
    let (secret, expired) = (digest::new_secret(), Some(time::now() - SESSION_MS));
    let session = Block::new(SESSION, digest::hex(&secret), &key.id);
    store
        .shared()
        .replace_blocks(&BlockQuery { created_before: expired, ..BlockQuery::new(SESSION, 0) }, vec![session])
        .await?;
    Ok(secret)
}

pub(crate) async fn close_session(store: &Store, secret: &str) -> Result<()> {
    Ok(store.shared().delete_block(SESSION, &digest::hex(&secret)).await.map(drop)?)
}

pub(crate) async fn of_session(store: &Store, secret: &str, needed: Scope) -> Result<ApiKey> {
    let session = store.shared().block(SESSION, &digest::hex(&secret)).await?;
    let key_id = session.filter(|session| session.created_at + SESSION_MS > time::now()).map(|session| session.content);
    admit(store.shared().block(API_KEY, &key_id.unwrap_or_default()).await?, needed)
}

fn admit(block: Option<Block>, needed: Scope) -> Result<ApiKey> {
    let key = block.as_ref().map(ApiKey::of).ok_or_else(|| {
        Error::new(
            ErrorKind::AuthInvalid,
            "the key is unknown or was revoked",
            "ask the operator to run `arcrun key create`",
        )
    })?;
    if !key.scope.allows(needed) {
        let [held, needed] = [key.scope, needed].map(|scope| format!("{scope:?}").to_lowercase());
        let next = format!("ask the operator to run `arcrun key create --scope {needed}`");
        return Err(Error::new(ErrorKind::Forbidden, format!("a key of the scope `{held}` cannot do this"), next));
    }
    Ok(key)
}

fn check_may_manage(author: Author) -> Result<()> {
    if author == Author::Agent {
        return Err(Error::new(
            ErrorKind::Forbidden,
            "an agent cannot manage keys",
            "ask a person to run `arcrun key`",
        ));
    }
    Ok(())
}
