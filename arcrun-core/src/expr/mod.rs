//! The small languages inside a workflow: paths, templates and conditions.

mod clock;
mod condition;
mod filter;
mod path;
mod render;
mod scanner;
mod shape;
mod standalone;
mod template;
mod url;

pub(crate) use clock::{CLOCK_NAMES, clock_value};
pub use condition::{Comparison, Condition};
pub use path::Path;
pub(crate) use path::{Absent, Found, Lookup, walk, walk_output};
pub(crate) use render::{LateRoots, MISSING_VALUE_FIX, Rendered, render};
pub(crate) use shape::Shape;
pub use standalone::Templates;
pub(crate) use template::{Placeholder, Template};
pub use url::encode_component;
pub(crate) use url::is_host_or_port;
