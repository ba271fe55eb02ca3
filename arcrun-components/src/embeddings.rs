//! Search by meaning, with a sentence model of the BERT family that runs on this machine's processor.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arcrun_core::{Embedder, Error, ErrorKind, StepError, async_trait};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};
use tokio::sync::{OnceCell, Semaphore};

use crate::support::blocking;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];

/// An [`Embedder`] for a model such as `sentence-transformers/all-MiniLM-L6-v2`. It is loaded at its first use.
pub struct LocalEmbedder {
    model: String,
    downloads: PathBuf,
    loaded: OnceCell<Arc<Model>>,
    turns: Semaphore,
}

impl std::fmt::Debug for LocalEmbedder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LocalEmbedder").field("model", &self.model).finish_non_exhaustive()
    }
}

struct Model {
    tokenizer: Tokenizer,
    bert: BertModel,
}

impl LocalEmbedder {
    /// `model` is a folder, or a name on the Hugging Face hub (or at `HF_ENDPOINT`), which is fetched once into `downloads`.
    pub fn new(model: impl Into<String>, downloads: impl Into<PathBuf>) -> Self {
        let turns = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Self { model: model.into(), downloads: downloads.into(), loaded: OnceCell::new(), turns }
    }

    async fn load(&self) -> Result<Arc<Model>, StepError> {
        let mut folder = PathBuf::from(&self.model);
        if !folder.is_dir() {
            if self.model.starts_with(['/', '.']) {
                return Err(StepError::new("there is no such folder"));
            }
            folder = self.downloads.join(self.model.replace('/', "--"));
            for file in FILES.into_iter().filter(|file| !folder.join(file).exists()) {
                download(&self.model, file, &folder)
                    .await
                    .map_err(|error| StepError::new(format!("{file} cannot be fetched: {error}")))?;
            }
        }
        blocking(move || Model::load(&folder).map(Arc::new)).await
    }
}

#[async_trait]
impl Embedder for LocalEmbedder {
    fn model(&self) -> &str {
        &self.model
    }

    async fn embed(&self, texts: Vec<String>) -> arcrun_core::Result<Vec<Vec<f32>>> {
        let embedded = async {
            let (model, _turn) =
                (self.loaded.get_or_try_init(|| self.load()).await?.clone(), self.turns.acquire().await?);
            blocking(move || texts.iter().map(|text| model.embed(text)).collect()).await
        };
        embedded.await.map_err(|error| {
            let next = format!(
                "set `embedding_model` to a BERT model that has {}, or remove it to search by words",
                FILES.join(", ")
            );
            Error::new(
                ErrorKind::ModelUnavailable,
                format!("the embedding model `{}` cannot be used: {error}", self.model),
                next,
            )
        })
    }
}

impl Model {
    fn load(folder: &Path) -> Result<Self, StepError> {
        let [config, tokenizer, weights] = FILES
            .map(|file| std::fs::read(folder.join(file)).map_err(|error| StepError::new(format!("{file}: {error}"))));
        let config: Config = serde_json::from_slice(&config?)?;
        let mut tokenizer = Tokenizer::from_bytes(tokenizer?).map_err(untokenizable)?;
        let truncation = TruncationParams { max_length: config.max_position_embeddings, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(untokenizable)?;
        Ok(Self {
            tokenizer,
            bert: BertModel::load(VarBuilder::from_buffered_safetensors(weights?, DType::F32, &Device::Cpu)?, &config)?,
        })
    }

    /// The mean of the tokens' vectors, scaled to length 1.
    fn embed(&self, text: &str) -> Result<Vec<f32>, StepError> {
        let tokens = Tensor::new(self.tokenizer.encode(text, true).map_err(untokenizable)?.get_ids(), &Device::Cpu)?
            .unsqueeze(0)?;
        let mean = self.bert.forward(&tokens, &tokens.zeros_like()?, None)?.mean(1)?.squeeze(0)?;
        Ok(mean.broadcast_div(&mean.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}

fn untokenizable(error: tokenizers::Error) -> StepError {
    StepError::new(format!("tokenizer.json: {error}"))
}

/// The file appears whole or not at all.
async fn download(model: &str, file: &str, folder: &Path) -> Result<(), StepError> {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let client = reqwest::Client::builder().read_timeout(Duration::from_secs(300)).build()?;
    let mut response = client
        .get(format!("{}/{model}/resolve/main/{file}", hub.trim_end_matches('/')))
        .send()
        .await?
        .error_for_status()?;
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    while let Some(chunk) = response.chunk().await? {
        draft.write_all(&chunk)?;
    }
    Ok(draft.persist(folder.join(file))?.sync_all()?)
}
