//! What each view gives every shader: its clock and lights.

pub(crate) mod frame;
pub(crate) mod lights;
pub(crate) mod wesl;
