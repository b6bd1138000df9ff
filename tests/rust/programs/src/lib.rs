// SPDX-License-Identifier: MIT
//! The manual's Rust blocks, as documentation tests.
#![cfg_attr(doctest, doc = include_str!("../../../../docs/rust.md"))]
