cpp_build := target / "debug/cpp"
cpp_sanitized := target / "debug/cpp-sanitized"
cpp_sanitizers := "-g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
cpp_platform := arch() + "-" + os()
cpp_version := `sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml`
cpp_archive := "outfold-cpp-" + cpp_version + "-" + cpp_platform
cli_archive := "outfold-cli-" + cpp_version + "-" + cpp_platform

# Builds the C++ half on the Rust half that Cargo has already built. Rust's linker is the quickest at hand.
[private]
cmake-cpp folder profile flags *options:
    #!/usr/bin/env bash
    set -euo pipefail
    lld="$(rustc --print target-libdir)/../bin/gcc-ld"
    link=$([ ! -d "$lld" ] || echo "-B$lld -fuse-ld=lld")
    cmake --log-level=WARNING -G Ninja -S bindings/cpp -B {{ quote(folder) }} -DOUTFOLD_RUN_CARGO=OFF \
        -DOUTFOLD_CARGO_TARGET_DIR={{ quote(target) }} -DOUTFOLD_CARGO_PROFILE={{ profile }} \
        -DCMAKE_BUILD_TYPE={{ if profile == "dev" { "None" } else { "Release" } }} -DCMAKE_CXX_FLAGS={{ quote(flags) }} \
        -DCMAKE_SHARED_LINKER_FLAGS="$link" -DCMAKE_EXE_LINKER_FLAGS="$link" -DCMAKE_INSTALL_LIBDIR=lib {{ options }}
    cmake --build {{ quote(folder) }} --parallel "$(nproc)"

[private]
build-cpp: build
    @{{ quote(just_executable()) }} cmake-cpp {{ quote(cpp_build) }} dev "" -DOUTFOLD_TESTS=ON

# Run clang-tidy on all the C++.
lint-cpp: build
    bindings/cpp/tests/lint {{ quote(target / "cxxbridge") }}

# Run the C++ tests, then those and the conformance script under AddressSanitizer and UBSan.
test-cpp: build-cpp
    {{ quote(cpp_build / "tests/unit") }} --gtest_brief=1
    @{{ quote(just_executable()) }} cmake-cpp {{ quote(cpp_sanitized) }} dev {{ quote(cpp_sanitizers) }} -DOUTFOLD_TESTS=ON
    {{ quote(cpp_sanitized / "tests/unit") }} --gtest_brief=1
    rm -rf {{ quote(cpp_sanitized / "exchange") }}
    {{ quote(cpp_sanitized / "tests/conformance") }} bindings/conformance {{ quote(cpp_sanitized / "exchange") }}

# Run the conformance script on the C++ binding.
conformance-cpp: build-cpp
    {{ quote(cpp_build / "tests/conformance") }} bindings/conformance {{ quote(exchange) }}

# Check that cycles of loading, predicting and closing keep memory flat, and that threads can share a model.
soak-cpp cycles="100000": build-cpp
    OUTFOLD_SOAK_CYCLES={{ cycles }} {{ quote(cpp_build / "tests/unit") }} --gtest_filter='*Soak*'

# Build the benchmarks' C++ driver on the release build.
[private]
bench-driver-cpp:
    @{{ quote(just_executable()) }} cmake-cpp {{ quote(target / "release/cpp") }} release "" -DOUTFOLD_EXAMPLES=ON

# Put the C and C++ library in dist/, with its headers, its CMake package and its pkg-config files.
package-cpp profile="release":
    #!/usr/bin/env bash
    set -euo pipefail
    cargo build --locked --package outfold-cpp --profile {{ profile }}
    build={{ quote(target / replace_regex(profile, "^dev$", "debug") / "cpp") }}
    {{ quote(just_executable()) }} cmake-cpp "$build" {{ profile }} ""
    stage=$(mktemp -d) && trap 'rm -rf "$stage"' EXIT
    cmake --install "$build" --strip --prefix "$stage/{{ cpp_archive }}"
    mkdir -p dist && tar -czf dist/{{ cpp_archive }}.tar.gz -C "$stage" {{ cpp_archive }}

# Run the main job from C and C++ programs that are built against that archive, outside the checkout.
test-package-cpp: build
    bindings/cpp/tests/consumer/prove {{ quote(target / "debug/outfold") }} archive dist/{{ cpp_archive }}.tar.gz

# The same, for programs that fetch and build the committed sources from a git URL.
test-git-cpp profile="release": build
    bindings/cpp/tests/consumer/prove {{ quote(target / "debug/outfold") }} git {{ profile }}

# Put the command in dist/.
package-cli profile="release":
    #!/usr/bin/env bash
    set -euo pipefail
    cargo build --locked --package outfold-cli --profile {{ profile }}
    stage=$(mktemp -d) && trap 'rm -rf "$stage"' EXIT
    install -sD {{ quote(target / replace_regex(profile, "^dev$", "debug") / "outfold") }} "$stage/{{ cli_archive }}/outfold"
    cp LICENSE-APACHE LICENSE-MIT "$stage/{{ cli_archive }}"
    mkdir -p dist && tar -czf dist/{{ cli_archive }}.tar.gz -C "$stage" {{ cli_archive }}

# Run the main job with that command, outside the checkout, and predict from every model in dist/proof.
test-package-cli: build
    #!/usr/bin/env bash
    set -euo pipefail
    root=$PWD
    mkdir -p dist/proof
    work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
    tar -xzf dist/{{ cli_archive }}.tar.gz -C "$work" --strip-components=1
    cp examples/tecator/{tecator.csv,pipeline.yaml} "$work"
    cd "$work"
    ls LICENSE-APACHE LICENSE-MIT
    ./outfold --version | grep -Fw {{ cpp_version }}
    ./outfold run tecator.csv --target fat --pipeline pipeline.yaml
    cp outfold-run/model.outfold "$root/dist/proof/cli.outfold"
    for model in "$root"/dist/proof/*.outfold; do
        ./outfold predict "$model" tecator.csv > found.csv
        {{ quote(target / "debug/outfold") }} predict "$model" tecator.csv | cmp - found.csv
        echo "The packaged command predicts the same from $model"
    done
