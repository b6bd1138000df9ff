// SPDX-License-Identifier: MIT
//! A few requests wait for the thread "worker", through the primitive that the argument names.

use std::hint::black_box;
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

static COUNT: Mutex<u32> = Mutex::new(0);
static COUNTED: Condvar = Condvar::new();
static TABLE: RwLock<u32> = RwLock::new(0);
static STARTED: Barrier = Barrier::new(2);

const STALLS: u32 = 4;

trait Job {
    fn grind(&self);
}

struct Index<T>(T);

impl<T> Job for Index<T> {
    /// Most of its time is in std.
    #[inline(never)]
    fn grind(&self) {
        let started = Instant::now();
        while started.elapsed() < Duration::from_millis(150) {
            let mut words: Vec<_> = (0..500).map(|n| (n * 7919 % 503).to_string()).collect();
            words.sort();
            black_box(words);
        }
    }
}

fn work(way: &str, done: mpsc::Sender<()>) {
    for _ in 0..STALLS {
        STARTED.wait();
        let count = (way == "mutex").then(|| COUNT.lock());
        let table = (way == "rwlock").then(|| TABLE.write());
        STARTED.wait();
        Index(1).grind();
        drop((count, table));
        *COUNT.lock().unwrap() += 1;
        COUNTED.notify_one();
        done.send(()).unwrap();
    }
}

#[inline(never)]
fn request(way: &str, stall: u32, done: &mpsc::Receiver<()>) {
    let _zone = perfzone::zone!("request");
    match way {
        "mutex" => drop(COUNT.lock()),
        "rwlock" => drop(TABLE.read()),
        "condvar" => drop(COUNTED.wait_while(COUNT.lock().unwrap(), |count| *count < stall)),
        "channel" => done.recv().unwrap(),
        _ => (),
    }
}

fn main() {
    let way = std::env::args().nth(1).unwrap();
    let (sender, done) = mpsc::channel();
    thread::scope(|scope| {
        let worker = thread::Builder::new().name("worker".into());
        worker.spawn_scoped(scope, || work(&way, sender)).unwrap();
        for stall in 1..=STALLS {
            for _ in 0..100 {
                request("none", stall, &done);
            }
            STARTED.wait();
            STARTED.wait();
            request(&way, stall, &done);
        }
    });
}
