// SPDX-License-Identifier: MIT
//! The same service on Tokio, marked with `in_zone` or with `tracing`.

use std::time::Duration;

use perfzone::{async_zone, zone, FutureExt};
use tracing::{field, info_span, instrument, Instrument};
use tracing_subscriber::prelude::*;

async fn nap(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

async fn branch(side: &str) {
    for _ in 0..3 {
        drop(zone!("step", side));
        nap(2).await;
    }
}

async fn with_zones(id: u32) {
    let request = async move {
        nap(20).in_zone(async_zone!("query", id)).await;
        drop(zone!("render", id));
        tokio::join!(
            branch("left").in_zone(async_zone!("left")),
            branch("right").in_zone(async_zone!("right"))
        );
        perfzone::values!(status = 200);
    };
    request.in_zone(async_zone!("request", id)).await;
}

#[instrument(name = "request", fields(status = field::Empty))]
async fn with_spans(id: u32) {
    nap(20).instrument(info_span!("query", id)).await;
    info_span!("render", id).in_scope(|| tracing::warn!(id, "slow {}", "page"));
    tokio::join!(
        branch("left").instrument(info_span!("left")),
        branch("right").instrument(info_span!("right"))
    );
    tracing::Span::current().record("status", 200);
}

/// A guard is held across an await, and the future is dropped there.
async fn give_up() {
    let stuck = async {
        let _zone = zone!("held");
        nap(100_000).await;
    };
    let stuck = stuck.in_zone(async_zone!("stuck"));
    let outcome = tokio::time::timeout(Duration::from_millis(5), stuck).await;
    assert!(outcome.is_err());
}

/// One span is entered on several threads at once.
fn share_a_span() {
    let shared = info_span!("shared");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..200 {
                    shared.in_scope(|| info_span!("part").in_scope(std::thread::yield_now));
                }
            });
        }
    });
}

#[tokio::main(worker_threads = 3)]
async fn main() {
    let has_spans = std::env::args().nth(1).is_some_and(|way| way == "spans");
    tracing_subscriber::registry()
        .with(perfzone::TracingLayer)
        .init();

    let spawn = |id| match has_spans {
        true => tokio::spawn(with_spans(id)),
        false => tokio::spawn(with_zones(id)),
    };
    for task in (0..200).map(spawn).collect::<Vec<_>>() {
        task.await.unwrap();
    }
    give_up().await;
    share_a_span();
}
