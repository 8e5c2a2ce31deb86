//! The one integration test binary. Tests that render need an adapter, and fail without one.

mod cli;
mod conformance;
mod convert;
mod debug_views;
mod editor;
mod files;
mod harness;
mod lighting;
mod mip_filters;
mod mips;
mod msaa;
mod pixels;
mod plugins;
mod quality;
mod samplers;
mod shadows;
mod stress;
mod surfaces;
mod terrain;
mod validation;
mod variants;
mod water;
mod webgl2;
