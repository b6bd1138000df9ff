// SPDX-License-Identifier: MIT
//! Links the static libperfzone that pkg-config knows, or builds the one that this crate came with.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

/// A setting for the target, under the names that the `cc` and `pkg-config` crates read.
fn setting(name: &str) -> Option<String> {
    let target = variable("TARGET").replace('-', "_");
    let is_cross = variable("TARGET") != variable("HOST");
    let general = if is_cross { "TARGET_" } else { "" };
    [format!("{name}_{target}"), format!("{general}{name}")]
        .iter()
        .inspect(|name| println!("cargo:rerun-if-env-changed={name}"))
        .find_map(|name| env::var(name).ok())
}

/// Only this release will do, since src/inline.rs knows how the library lays out its state.
fn installed_folder() -> Option<PathBuf> {
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_LIBDIR");
    let is_native = variable("TARGET") == variable("HOST");
    let program = setting("PKG_CONFIG").or(is_native.then(|| "pkg-config".into()))?;
    let answer = Command::new(program)
        .arg("--variable=libdir")
        .arg(format!("perfzone = {}", variable("CARGO_PKG_VERSION")))
        .output()
        .ok()
        .filter(|answer| answer.status.success())?;
    let folder = String::from_utf8(answer.stdout).ok()?;
    let folder = PathBuf::from(folder.trim_end().replace("\\ ", " "));
    println!("cargo:rerun-if-changed={}", folder.display());
    Some(folder)
}

fn run(cmake: &mut Command) {
    let is_done = cmake.status().is_ok_and(|status| status.success());
    assert!(
        is_done,
        "cannot build libperfzone, which needs CMake, a C compiler and LZ4 \
         (on Debian: cmake gcc liblz4-dev). This failed: {cmake:?}"
    );
}

fn built_folder() -> PathBuf {
    let source = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    let build = Path::new(&variable("OUT_DIR")).join("build");
    assert!(
        source.join("include/perfzone").exists(),
        "pkg-config finds no perfzone {}, and this crate is not in a checkout from which to build \
         it. Install perfzone, or set PKG_CONFIG_PATH.",
        variable("CARGO_PKG_VERSION")
    );
    for part in ["CMakeLists.txt", "cmake", "include", "lib"] {
        println!("cargo:rerun-if-changed={}", source.join(part).display());
    }

    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(&source).arg("-B").arg(&build);
    configure.args([
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_INSTALL_LIBDIR=lib",
        "-DPERFZONE_TOOLS=OFF",
        "-DBUILD_TESTING=OFF",
    ]);
    for name in ["CC", "CFLAGS", "CMAKE_TOOLCHAIN_FILE"] {
        configure.envs(setting(name).map(|value| (name, value)));
    }
    run(&mut configure);
    run(Command::new("cmake")
        .arg("--build")
        .arg(&build)
        .args(["--target", "perfzone_static", "--parallel"])
        .arg(variable("NUM_JOBS")));
    build.join("lib")
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_DISABLE").is_some() {
        return;
    }
    assert!(
        variable("CARGO_CFG_TARGET_OS") == "linux",
        "this crate records only on Linux; elsewhere, turn on its feature `disable`"
    );
    let folder = installed_folder().unwrap_or_else(built_folder);
    println!("cargo:rustc-link-search=native={}", folder.display());
    // Static, because Cargo cannot give a dependent's program the path of a shared library.
    println!("cargo:rustc-link-lib=static=perfzone-static");
    println!("cargo:rustc-link-lib=lz4");
}
