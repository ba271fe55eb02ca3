//! `code`: JavaScript in QuickJS, each call in a fresh runtime.

mod component;
mod limits;
mod sandbox;

pub(crate) use component::component;
pub(crate) use sandbox::Script;
