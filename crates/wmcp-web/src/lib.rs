//! What wmcp serves to browsers: the inspector, and the collector of pages' records. This crate never prints.

pub mod collector;
pub mod inspector;
