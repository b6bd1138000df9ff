// SPDX-License-Identifier: MIT
//! Every kind of markup. With a path, it records there by itself.

use std::time::Duration;

use perfzone::{values, zone, Value};

fn generic<T: Value>(value: T) {
    let _zone = zone!("generic", value);
}

fn named_after_itself() {
    let _zone = zone!();
}

fn recurse(depth: u32) {
    let _zone = zone!("deep", depth);
    if depth < 100 {
        recurse(depth + 1);
    }
}

fn main() -> Result<(), perfzone::Error> {
    let start = |path| perfzone::Options::new().app("own").output(path).start();
    let recording = std::env::args_os().nth(1).map(start).transpose()?;
    perfzone::set_thread_name("100%s of a name too long for the kernel");

    let (url, r#type) = (String::from("/é\"x"), Some(3));
    for id in 0..3_i8 {
        let request = zone!(
            "request",
            id = -id,
            url,
            big = u64::MAX,
            ratio = 0.5_f32,
            ?r#type
        );
        let _inner = zone!("inner", hit = id == 1, peer = %std::net::Ipv4Addr::LOCALHOST);
        values!(took = Duration::from_micros(2));
        values!(in request, status = 200);
    }
    let letters = "abcdefghijklmnopqrstuvwxyz".repeat(100);
    for round in 0..50 {
        for bytes in (0..40).chain([1000, 1024, 2600]) {
            let _zone = zone!("text", text = letters[..bytes], bytes, rest = "end", round);
        }
        generic(round);
        generic("text");
        generic(1.5);
    }
    named_after_itself();
    recurse(1);
    let panicked = std::panic::catch_unwind(|| {
        let _zone = zone!("panics");
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(panicked.is_err());

    let sender = zone!("send");
    perfzone::flow_out(9);
    drop(sender);
    let receive = || {
        let _zone = zone!("receive");
        perfzone::flow_in(9);
        for _ in 0..200_000 {
            let _zone = zone!("many");
        }
    };
    std::thread::spawn(receive).join().unwrap();

    perfzone::plot!("length", url.len());
    perfzone::message!("{} is 100%s done", url);
    perfzone::frame_budget!("tick", Duration::from_secs(1));
    perfzone::frame_begin!("tick");
    perfzone::frame_end!("tick");
    perfzone::frame!();
    perfzone::frame!();

    perfzone::pause();
    let _zone = zone!("paused", never = url.parse::<u8>().unwrap());
    perfzone::resume();
    recording.map_or(Ok(()), perfzone::Recording::stop)
}
