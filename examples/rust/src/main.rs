// SPDX-License-Identifier: MIT
//! A shop whose requests are sometimes slow, because another thread reprices under their lock.
//!
//!     cargo build --release
//!     perfzone record -o shop.pz -- target/release/shop
//!     perfzone why shop.pz --zone request

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

static PRICES: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static IS_OPEN: AtomicBool = AtomicBool::new(true);

#[inline(never)]
fn reprice(prices: &mut [u64]) {
    let started = Instant::now();
    while started.elapsed() < Duration::from_millis(60) {
        for price in prices.iter_mut() {
            *price = black_box(*price * 31 % 9973);
        }
    }
}

fn keep_prices_fresh() {
    while IS_OPEN.load(Ordering::Relaxed) {
        thread::sleep(Duration::from_millis(150));
        reprice(&mut PRICES.lock().unwrap());
    }
}

#[inline(never)]
fn handle(item: usize, url: &str) -> u64 {
    let _zone = perfzone::zone!("request", item, url);
    let price = PRICES.lock().unwrap()[item];
    perfzone::values!(price);
    price
}

fn main() -> std::io::Result<()> {
    PRICES.lock().unwrap().extend(1..=50_000);
    let pricer = thread::Builder::new().name("pricer".into());
    let pricer = pricer.spawn(keep_prices_fresh)?;

    let mut total = 0;
    for item in 0..800 {
        total += handle(item, &format!("/items/{item}"));
        perfzone::plot!("total", total);
        thread::sleep(Duration::from_millis(1));
    }
    IS_OPEN.store(false, Ordering::Relaxed);
    pricer.join().unwrap();
    println!("sold goods for {total}");
    Ok(())
}
