fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Each class loader has its own copy of the library, and calls inside a copy must stay inside it.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic");
        // The JVM unloads a library with its class loader, when worker threads may still be in its code.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
