fn main() {
    // This only writes the C++ half of the bridge, under the target folder's `cxxbridge`. CMake compiles it, with the
    // compiler, flags and sanitizers of the rest of the library.
    let _ = cxx_build::bridge("src/lib.rs");
    println!("cargo::rerun-if-changed=src/lib.rs");
}
