//! What the components of one engine share.

use std::sync::Arc;

#[cfg(feature = "http")]
use crate::http::Client;
#[cfg(any(feature = "js", feature = "formats"))]
use crate::isolation::Isolation;
use crate::settings::Settings;

pub(crate) struct Shared {
    pub settings: Arc<Settings>,
    #[cfg(feature = "http")]
    pub client: Client,
    #[cfg(any(feature = "js", feature = "formats"))]
    pub isolation: Isolation,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            #[cfg(feature = "http")]
            client: Client::new(settings.clone()),
            #[cfg(any(feature = "js", feature = "formats"))]
            isolation: Isolation::new(settings.helper.clone()),
            settings,
        }
    }
}
