fn main() {
    napi_build::setup();
    // Another copy of outfold in the process must not answer this one's calls of the C ABI.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");
    }
}
