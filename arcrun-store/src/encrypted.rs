//! Credentials in a store, encrypted with a key that is kept outside it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arcrun_core::store::{Block, BlockQuery, BlockStore};
use arcrun_core::{Credential, CredentialRow, Credentials, Error, ErrorKind, Result, async_trait};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde_json::json;

const KIND: &str = "arcrun-credential";
const NONCE_BYTES: usize = 24;

/// Keeps credentials as blocks, each sealed with XChaCha20-Poly1305.
///
/// The seal covers the namespace, the name and the hosts, so whoever can only write to the store cannot rebind one.
pub struct EncryptedCredentials {
    blocks: Arc<dyn BlockStore>,
    key_file: PathBuf,
}

impl std::fmt::Debug for EncryptedCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("EncryptedCredentials").field("key_file", &self.key_file).finish_non_exhaustive()
    }
}

impl EncryptedCredentials {
    /// The key file is made when the first credential is set, readable by its owner alone. Without it they are lost.
    pub fn new(blocks: impl BlockStore, key_file: impl Into<PathBuf>) -> Self {
        Self::of_shared(Arc::new(blocks), key_file.into())
    }

    pub(crate) fn of_shared(blocks: Arc<dyn BlockStore>, key_file: PathBuf) -> Self {
        Self { blocks, key_file }
    }

    fn cipher(&self) -> Result<XChaCha20Poly1305> {
        let text =
            fs::read_to_string(&self.key_file).map_err(|error| self.key_fault(&format!("cannot be read: {error}")))?;
        let key = BASE64_STANDARD.decode(text.trim()).unwrap_or_default();
        XChaCha20Poly1305::new_from_slice(&key).map_err(|_| self.key_fault("does not hold 32 bytes in Base64"))
    }

    fn key_fault(&self, problem: &str) -> Error {
        let message = format!("the credentials' key file `{}` {problem}", self.key_file.display());
        // It does not pass by itself, as a store that is unavailable may.
        Error::new(ErrorKind::Damaged, message, "put back the key file that they were set with, or set them again")
    }
}

#[async_trait]
impl Credentials for EncryptedCredentials {
    async fn get(&self, namespace: &str, name: &str) -> Result<Option<Credential>> {
        let Some(block) = self.blocks.block(namespace, KIND, name).await? else { return Ok(None) };
        let (cipher, sealed) = (self.cipher()?, BASE64_STANDARD.decode(&block.content).unwrap_or_default());
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            String::from_utf8(cipher.decrypt(nonce.into(), Payload { msg, aad: &label(namespace, &block) }).ok()?).ok()
        });
        let value = opened.ok_or_else(|| {
            self.key_fault(&format!("does not open the credential `{name}`, or the credential was tampered with"))
        })?;
        Ok(Some(Credential::new(name, value).bound_to(block.tags)))
    }

    async fn set(&self, namespace: &str, credential: Credential) -> Result<()> {
        let nonce = make_key(&self.key_file).and_then(|()| random::<NONCE_BYTES>());
        let nonce = nonce.map_err(|error| self.key_fault(&format!("cannot be made: {error}")))?;
        let mut block = Block::new(KIND, credential.name(), "");
        block.tags = credential.hosts().into();
        let sealed = self
            .cipher()?
            .encrypt(&nonce.into(), Payload { msg: credential.expose().as_bytes(), aad: &label(namespace, &block) });
        let sealed = sealed.map_err(|_| {
            Error::new(ErrorKind::LimitExceeded, "the credential is too long to encrypt", "check its value")
        })?;
        block.content = BASE64_STANDARD.encode([&nonce[..], &sealed].concat());
        Ok(self.blocks.put_block(namespace, block).await?)
    }

    async fn list(&self, namespace: &str) -> Result<Vec<CredentialRow>> {
        let blocks = self.blocks.blocks(namespace, &BlockQuery::new(KIND, usize::MAX)).await?;
        Ok(blocks.into_iter().map(|block| CredentialRow::new(block.id, block.tags)).collect())
    }

    async fn delete(&self, namespace: &str, name: &str) -> Result<bool> {
        Ok(self.blocks.delete_block(namespace, KIND, name).await?)
    }

    fn how_to_set(&self, name: &str) -> Option<String> {
        Some(format!("`arcrun credential set {name}` (in the same store and namespace)"))
    }
}

/// What a seal covers beside the value. The block's tags are its hosts.
fn label(namespace: &str, block: &Block) -> Vec<u8> {
    json!([namespace, block.id, block.tags]).to_string().into()
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

/// Of several processes that make the key at once, the first one's key is kept.
fn make_key(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let Some(folder) = path.parent().filter(|_| !path.exists()) else { return Ok(()) };
    fs::create_dir_all(folder)?;
    // A temporary file is made readable by its owner alone.
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", BASE64_STANDARD.encode(random::<32>()?))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(&path) {
        Err(refused) if refused.error.kind() != io::ErrorKind::AlreadyExists => Err(refused.error),
        _ if cfg!(unix) => fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
