# Where the bindings trade models. Files from other sources or another script lie in another folder.
exchange := target / "conformance" / `find core capi bindings/conformance -name '*.rs' -o -name '*.json' | LC_ALL=C sort | xargs cat | cksum | cut -d ' ' -f 1`

# Run the conformance script on the Rust binding.
conformance-rust: build
    {{ quote(target / "debug/outfold-conformance") }} bindings/conformance {{ quote(exchange) }}

# Run the conformance script on every binding, and check that each predicts from the models of every other.
conformance-all: conformance-clear
    @{{ quote(just_executable()) }} conformance-rust conformance-python conformance-node conformance-cpp conformance-jvm conformance-pairs

# Rewrite the conformance script's data and expected values.
conformance-values:
    python bindings/conformance/values.py

[private]
conformance-clear:
    rm -rf {{ quote(parent_directory(exchange)) }}

[private]
conformance-pairs:
    python bindings/conformance/pairs.py {{ quote(exchange) }} {{ quote(just_executable()) }} rust python node cpp jvm
